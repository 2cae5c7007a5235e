#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/store.hpp"

namespace coppice {

/// What can still be read of a damaged LevelDB.
struct Remains {
  /// Each key at the newest value that passes its checksum. Where that was lost, an older one may show.
  std::shared_ptr<const Snapshot> snapshot;
  /// The names of the files that could not be read whole.
  std::vector<std::string> damaged_files;
};

/// Reads the tables and logs in `folder` by themselves, so it needs no manifest and changes nothing. It sorts
/// them into a new store in `scratch_folder`. LevelDB's own repair would take damaged log records as they
/// are.
Remains read_remains(const std::string& folder, const std::string& scratch_folder);

}  // namespace coppice
