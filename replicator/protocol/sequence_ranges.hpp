#pragma once

#include <vector>

#include "engine/rev_tree.hpp"
#include "replicator/tuning.hpp"
#include "support/json.hpp"

namespace coppice::replication {

/// A set of one Coppice database's sequences, as runs. Past its limit of runs it forgets the shortest of the
/// earlier half.
class SequenceRanges {
 public:
  SequenceRanges() = default;
  explicit SequenceRanges(size_t most_runs) : most_runs_(most_runs) {}
  /// Takes what write_json wrote, and leaves out anything else.
  static SequenceRanges from_json(JsonView json);

  void add(Sequence first, Sequence last);
  void add(const SequenceRanges& other);
  void add_json(JsonView json);
  bool contains(Sequence sequence) const;
  bool empty() const { return runs_.empty(); }

  void write_json(JsonWriter& writer) const;
  bool operator==(const SequenceRanges&) const = default;

 private:
  struct Run {
    Sequence first;
    Sequence last;
    bool operator==(const Run&) const = default;
  };

  size_t most_runs_ = limits::delivered_ranges;
  std::vector<Run> runs_;
};

}  // namespace coppice::replication
