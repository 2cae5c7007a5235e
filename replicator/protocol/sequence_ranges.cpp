#include "replicator/protocol/sequence_ranges.hpp"

#include <algorithm>

#include "support/json_writer.hpp"

namespace coppice::replication {

SequenceRanges SequenceRanges::from_json(JsonView json) {
  SequenceRanges ranges;
  ranges.add_json(json);
  return ranges;
}

void SequenceRanges::add_json(JsonView json) {
  for (const JsonView run : json.elements()) {
    std::vector<int64_t> ends;
    for (const JsonView end : run.elements()) ends.push_back(end.integer().value_or(0));
    if (ends.size() == 2 && ends[0] > 0 && ends[0] <= ends[1]) add(ends[0], ends[1]);
  }
}

void SequenceRanges::add(Sequence first, Sequence last) {
  const auto begin =
      std::partition_point(runs_.begin(), runs_.end(), [&](Run run) { return run.last + 1 < first; });
  const auto end = std::find_if(begin, runs_.end(), [&](Run run) { return run.first > last + 1; });
  if (begin == end) {
    runs_.insert(begin, {first, last});
    if (runs_.size() <= most_runs_) return;
    runs_.erase(std::min_element(runs_.begin(), runs_.begin() + static_cast<ptrdiff_t>(most_runs_ / 2),
                                 [](Run a, Run b) { return a.last - a.first < b.last - b.first; }));
    return;
  }
  *begin = {std::min(first, begin->first), std::max(last, (end - 1)->last)};
  runs_.erase(begin + 1, end);
}

void SequenceRanges::add(const SequenceRanges& other) {
  for (const Run run : other.runs_) add(run.first, run.last);
}

bool SequenceRanges::contains(Sequence sequence) const {
  const auto run =
      std::partition_point(runs_.begin(), runs_.end(), [&](Run each) { return each.last < sequence; });
  return run != runs_.end() && run->first <= sequence;
}

void SequenceRanges::write_json(JsonWriter& writer) const {
  writer.begin_array();
  for (const Run run : runs_) writer.begin_array().value(run.first).value(run.last).end_array();
  writer.end_array();
}

}  // namespace coppice::replication
