#include "engine/id_ranks.hpp"

#include <algorithm>

namespace coppice {
namespace {

/// A look-up scans half a block, and a million documents keep 8,000 ids in memory.
constexpr uint64_t ids_per_block = 128;

}  // namespace

void IdRanks::catch_up(const DocumentReader& reader) {
  const DatabaseState& state = reader.state();
  if (state.update_seq == update_seq_ && state.purge_seq == purge_seq_) return;

  const std::vector<bool> changed = changed_blocks(reader);
  std::vector<Block> blocks;
  for (size_t index = 0; index < blocks_.size();) {
    if (!changed[index]) {
      blocks.push_back(blocks_[index++]);
      continue;
    }
    IdRange range{.begin = blocks_[index].start};
    while (index < blocks_.size() && changed[index]) ++index;
    if (index < blocks_.size()) range.end = blocks_[index].start;
    blocks.push_back({.start = range.begin});
    reader.scan_ids(range, [&](std::string_view id) {
      if (blocks.back().count == ids_per_block) blocks.push_back({.start = std::string(id)});
      ++blocks.back().count;
      return true;
    });
    // Joining a small remainder to its neighbour keeps single inserts from leaving a block each.
    if (blocks.size() > 1 && blocks.back().count + blocks[blocks.size() - 2].count < 2 * ids_per_block) {
      blocks[blocks.size() - 2].count += blocks.back().count;
      blocks.pop_back();
    }
  }
  blocks_ = std::move(blocks);
  update_seq_ = state.update_seq;
  purge_seq_ = state.purge_seq;
}

uint64_t IdRanks::rank(const DocumentReader& reader, std::string_view id) const {
  const size_t block = block_of(id);
  uint64_t rank = 0;
  for (size_t index = 0; index < block; ++index) rank += blocks_[index].count;
  reader.scan_ids({.begin = blocks_[block].start, .end = std::string(id)}, [&](std::string_view /*id*/) {
    ++rank;
    return true;
  });
  return rank;
}

std::string IdRanks::id_at(const DocumentReader& reader, uint64_t rank) const {
  size_t block = 0;
  for (; block + 1 < blocks_.size() && rank >= blocks_[block].count; ++block) rank -= blocks_[block].count;
  std::string found = IdRange().end;
  reader.scan_ids({.begin = blocks_[block].start}, [&](std::string_view id) {
    if (rank-- > 0) return true;
    found = id;
    return false;
  });
  return found;
}

size_t IdRanks::block_of(std::string_view id) const {
  const auto after =
      std::upper_bound(blocks_.begin(), blocks_.end(), id,
                       [](std::string_view wanted, const Block& block) { return wanted < block.start; });
  return static_cast<size_t>(after - blocks_.begin()) - 1;
}

std::vector<bool> IdRanks::changed_blocks(const DocumentReader& reader) const {
  // With more changes than this, nearly every block has one, and reading them all is wasted.
  const size_t most_changes = 4 * blocks_.size();
  const std::vector<DocumentHead> changes = reader.changes(update_seq_, most_changes);
  const auto purged = reader.purged_since(purge_seq_);
  std::vector<bool> changed(blocks_.size(), changes.size() == most_changes || !purged);
  for (const DocumentHead& change : changes) changed[block_of(change.id)] = true;
  if (purged) {
    for (const std::string& id : *purged) changed[block_of(id)] = true;
  }
  return changed;
}

}  // namespace coppice
