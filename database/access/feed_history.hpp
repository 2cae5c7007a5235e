#pragma once

#include <string>
#include <vector>

#include "database/read_filter.hpp"

namespace coppice {

/// What one reader of a feed has been given, and under which principals and rule. Its sequences carry it
/// after "N-INSTANCE", so any client hands it back, and the server keeps nothing.
class FeedHistory {
 public:
  /// A time in which the reader's principals and the rule stayed the same.
  struct Era {
    /// AccessRule::fingerprint, or 0 if the reader saw everything.
    uint64_t fingerprint = 0;
    Principals principals;
    /// The reader has all that it could see then, up to this change. For an era that is over.
    Sequence delivered = 0;
    /// Where the database stood when the era began, and when the reader was last served in it. They decide
    /// which ids the reader may be told of, so they are signed. Both are 0 unless they can be believed.
    Sequence began = 0;
    Sequence served = 0;
  };
  enum class Withdrawals { off, on };

  /// Throws as parse_since does.
  FeedHistory(const Database& database, std::string_view since, Withdrawals withdrawals);

  /// A sequence without its history.
  static std::string_view position_in(std::string_view sequence);
  /// The position that `since` named.
  Sequence start() const { return start_; }
  /// Begins a new era if what the reader may see has changed, and returns the position to go on from.
  /// `latest` is the database's.
  Sequence follow(const ReadFilter& filter, Sequence position, Sequence latest);
  /// Call it when the feed has caught up, and so has made good every earlier era.
  void forget_earlier() { earlier_.clear(); }

  bool tells_of_withdrawals() const { return withdrawals_ == Withdrawals::on; }
  const Era& current() const { return *current_; }
  /// Oldest first. Only the last can have anything `delivered`.
  const std::vector<Era>& earlier() const { return earlier_; }
  /// What follows "N-INSTANCE". Empty for a reader who sees everything, and has nothing to lose.
  std::string suffix(const Database& database) const;

 private:
  void decode(const Database& database, std::string_view suffix);

  Withdrawals withdrawals_;
  Sequence start_ = 0;
  /// Nothing until `follow`, for a feed that starts afresh.
  std::optional<Era> current_;
  std::vector<Era> earlier_;
};

}  // namespace coppice
