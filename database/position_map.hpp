#pragma once

#include <optional>
#include <vector>

#include "database/database.hpp"
#include "database/feed_position.hpp"

namespace coppice {

/// Translates positions in the feed of a mirror's source into positions in the feed of its target.
///
/// The two feeds hold the same documents in different orders. So each mark is a place in the target's feed,
/// with how far a reader must have come in each of the source's logs to hold every document up to there. A
/// reader gets the last mark that it has reached in all of them. It may see some rows again, and misses none.
class PositionMap {
 public:
  PositionMap() = default;
  /// An object without members is an empty map. Throws Error "bad_request".
  explicit PositionMap(JsonView json);
  void write_json(JsonWriter& writer) const;

  /// A sequence of the target, or nothing for the beginning.
  std::optional<std::string> translate(const FeedPosition& position) const;
  /// Whether any of these logs is the source's.
  bool knows(const FeedPosition& position) const;

  /// The number by which `require` names a log.
  size_t log_number(std::string_view name);
  /// The target's next row is held by those who have reached `sequence` in this log, and whatever else is
  /// required before the next call of `pass`.
  void require(size_t log, uint64_t sequence);
  /// Ends that row, which is at `target_seq`.
  void pass(std::string target_seq);
  /// Drops marks, more of them the older they are, so that a reader repeats at most a sixteenth more than it
  /// must. A billion rows leave a few hundred.
  void thin();

  /// Where to go on reading the two feeds, to extend the map.
  std::string target_seq() const { return marks_.empty() ? "0" : marks_.back().target_seq; }
  const std::string& source_seq() const { return source_seq_; }
  void set_source_seq(std::string sequence) { source_seq_ = std::move(sequence); }

 private:
  struct Mark {
    /// How many of the target's rows have been passed.
    uint64_t rows = 0;
    std::string target_seq;
    /// By log number. Later logs need nothing.
    std::vector<uint64_t> needs;
  };

  std::vector<std::string> logs_;
  std::vector<Mark> marks_;
  std::vector<uint64_t> needs_;
  std::string source_seq_ = "0";
};

/// A database's own map, by which its feed understands the sequences of the one that it mirrors. For server
/// admins, since a wrong map hides changes from every client.
PositionMap read_position_map(const Database& database);
void save_position_map(const Database& database, const PositionMap& map);

/// Nothing unless `since` is a position in the database that this one mirrors, and is past the first mark.
std::optional<std::string> translate_since(const DocumentStore& store, std::string_view since);

}  // namespace coppice
