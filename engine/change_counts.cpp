#include "engine/change_counts.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace coppice {
namespace {

constexpr uint64_t word_bits = 64;
/// A feed that is this near its end is counted by a scan, so a database that is only followed needs no bits.
constexpr uint64_t max_sequences_scanned = 256;
/// Only a scan finds the rows that other nodes have erased. Scans take at most this part of the time, and
/// between them the count may be too high.
constexpr int scanning_share = 10;

/// False if it was set.
bool set_bit(std::vector<uint64_t>& bits, Sequence sequence) {
  if (bits.size() <= sequence / word_bits) bits.resize(sequence / word_bits + 1);
  uint64_t& word = bits[sequence / word_bits];
  const uint64_t with_bit = word | uint64_t{1} << sequence % word_bits;
  return std::exchange(word, with_bit) != with_bit;
}

}  // namespace

uint64_t ChangeCounts::count_after(Sequence sequence, const DatabaseState& state,
                                   FunctionRef<DocumentReader()> read) {
  const Sequence latest = state.update_seq;
  if (sequence >= latest) return 0;
  if (latest - sequence <= max_sequences_scanned) {
    uint64_t count = 0;
    read().scan_sequences(sequence, [&](Sequence /*row*/) { ++count; });
    return count;
  }

  build(state, read);
  const std::lock_guard lock(mutex_);
  uint64_t count = latest - sequence;
  const size_t first = sequence / word_bits;
  const size_t last = latest / word_bits;
  for (size_t index = first; index <= last && index < vacant_.size(); ++index) {
    uint64_t word = vacant_[index];
    if (index == first) word &= ~uint64_t{1} << sequence % word_bits;
    if (index == last) word &= UINT64_MAX >> (word_bits - 1 - latest % word_bits);
    count -= static_cast<uint64_t>(std::popcount(word));
  }
  return count;
}

void ChangeCounts::vacate(std::span<const Sequence> sequences) {
  if (sequences.empty()) return;
  const std::lock_guard lock(mutex_);
  if (!following_) return;
  for (const Sequence sequence : sequences) vacant_count_ += set_bit(vacant_, sequence) ? 1 : 0;
}

void ChangeCounts::build(const DatabaseState& state, FunctionRef<DocumentReader()> read) {
  const std::lock_guard building(build_mutex_);
  const auto started = std::chrono::steady_clock::now();
  if (started < next_build_) return;
  // A sequence never gets a row again. So follow commits first, scan second, and the union is right.
  {
    const std::lock_guard lock(mutex_);
    following_ = true;
    if (vacant_count_ >= state.update_seq - state.doc_count - state.deleted_count) return;
  }
  const DocumentReader reader = read();
  std::vector<uint64_t> found;
  Sequence next = 1;
  const auto reach = [&](Sequence row) {
    for (; next < row; ++next) set_bit(found, next);
    ++next;
  };
  reader.scan_sequences(0, reach);
  reach(reader.state().update_seq + 1);

  const std::lock_guard lock(mutex_);
  vacant_.resize(std::max(vacant_.size(), found.size()));
  for (size_t index = 0; index < found.size(); ++index) {
    vacant_count_ += static_cast<uint64_t>(std::popcount(found[index] & ~vacant_[index]));
    vacant_[index] |= found[index];
  }
  next_build_ = started + (std::chrono::steady_clock::now() - started) * scanning_share;
}

}  // namespace coppice
