#pragma once

#include <memory>
#include <optional>

#include "database/database.hpp"
#include "views/index/index_set.hpp"

namespace coppice {

struct Share;

/// An IndexReader that has only the rows that a user may see. For a restricted member, counting, skipping and
/// reducing read every row in the range, since what the index has stored covers everybody's.
class VisibleIndex {
 public:
  /// For a user who is not restricted.
  explicit VisibleIndex(IndexReader index) : index_(std::move(index)) {}
  /// As IndexSet::read.
  static VisibleIndex read(const Database& database, const IndexDefinitionPtr& definition,
                           Freshness freshness, std::optional<DatabaseState> as_of);

  bool is_whole() const { return !share_; }
  Sequence sequence() const { return index_.sequence(); }
  uint64_t count(size_t view) const;
  uint64_t count(size_t view, const KeyRange& range) const;
  void skip(size_t view, KeyRange& range, Direction direction, uint64_t rows) const;
  void scan(size_t view, const KeyRange& range, Direction direction,
            FunctionRef<bool(const IndexRow&)> visit) const;
  void reduce(size_t view, const KeyRange& range, Reducer& reducer) const;
  bool is_summarised(size_t view) const { return is_whole() && index_.is_summarised(view); }

 private:
  /// Whether the rows of a document that has changed since may be of a revision that the member cannot read.
  bool is_doubtful(Sequence sequence, Sequence since) const;

  IndexReader index_;
  std::shared_ptr<const Share> share_;
};

}  // namespace coppice
