#pragma once

#include <string>
#include <vector>

#include "engine/document_reader.hpp"

namespace coppice {

/// Counts a database's live ids by position without a scan each time, and at no cost to writes. It keeps, in
/// memory, the size of each block of neighbouring ids, and recounts the blocks that have changed when asked.
class IdRanks {
 public:
  /// Must come first, with the reader that the other methods get, which is no older than the last.
  void catch_up(const DocumentReader& reader);
  /// How many live ids are below `id`.
  uint64_t rank(const DocumentReader& reader, std::string_view id) const;
  /// The live id that has `rank` below it, or if there is none, a string past every id.
  std::string id_at(const DocumentReader& reader, uint64_t rank) const;

 private:
  struct Block {
    /// The block runs from here to the next one's start.
    std::string start;
    uint64_t count = 0;
  };

  size_t block_of(std::string_view id) const;
  std::vector<bool> changed_blocks(const DocumentReader& reader) const;

  std::vector<Block> blocks_{1};
  Sequence update_seq_ = 0;
  uint64_t purge_seq_ = 0;
};

}  // namespace coppice
