#pragma once

#include <memory>
#include <string>

#include "engine/store.hpp"

namespace leveldb {
class Env;
}

namespace coppice {

struct LevelDbOptions {
  /// Off for data that can be rebuilt: a power cut may then lose recent writes, or damage the store.
  bool sync_writes = true;
  bool compress = true;
  /// Up to twice this is held in memory. A larger buffer makes bulk writes faster and opening slower.
  size_t write_buffer_bytes = size_t{16} << 20;
  size_t cache_bytes = size_t{64} << 20;
  /// Replaces the file system. It must outlive the store.
  leveldb::Env* file_system = nullptr;
};

/// Opens the store in `folder`, creating it if need be. Throws Error "corruption" if it is damaged.
/// On a full disk it opens for reading, until Store::recover finds room. With no folder, the store is in
/// memory.
std::unique_ptr<Store> open_leveldb_store(const std::string& folder, const LevelDbOptions& options);

}  // namespace coppice
