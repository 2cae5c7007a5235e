#pragma once

#include <string>
#include <vector>

#include "engine/rev_id.hpp"
#include "support/function_ref.hpp"
#include "support/json.hpp"

namespace coppice {

/// A leaf that is known to have existed, and could not be saved.
struct LostRevision {
  std::string id;
  RevId rev;
  std::string reason;
  /// Its fields, if they could be read and only an attachment could not.
  Json body;

  void write_json(JsonWriter& writer) const;
};

struct SalvagedDatabase {
  std::string name;
  /// Those of which any leaf was saved.
  uint64_t documents = 0;
  std::vector<LostRevision> lost;

  void write_json(JsonWriter& writer) const;
};

struct SalvageReport {
  /// Writes in the damaged parts of these may be lost without a trace, so not all of them can be listed.
  std::vector<std::string> damaged_files;
  std::vector<SalvagedDatabase> databases;

  bool is_whole() const;
  void write_json(JsonWriter& writer) const;
};

/// Copies all that passes its checksums from a data folder, which may be too damaged to open, into a new one.
/// The databases there have new identities and no checkpoints, so the next sync with any peer compares
/// everything, and brings back what the peer holds. `on_progress` hears of each batch of documents, and may
/// throw to stop. Throws Error "not_found", "folder_in_use", "unsupported_format" or "file_exists".
SalvageReport salvage(const std::string& damaged_folder, const std::string& new_folder,
                      FunctionRef<void(const SalvagedDatabase&)> on_progress);

}  // namespace coppice
