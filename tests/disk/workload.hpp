#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "database/folder.hpp"

namespace coppice {

/// All that users can read in a folder, as text: by "database", "database/_security", "database/id rev" for
/// each leaf, and "database/_local/id".
using Contents = std::map<std::string, std::string>;
Contents read_contents(Folder& folder);
/// Empty if there is none.
std::string first_difference(const Contents& found, const Contents& expected);

/// What is wrong, or nothing. The first runs `coppice check`, and then the second.
std::string check_folder(Folder& folder);
std::string check_views(Folder& folder);

/// With buffers so small that a few writes pass through new logs, tables and compactions.
FolderOptions cramped_folder();

/// A seed's steps, from creating a data folder through commits, attachment uploads, index updates,
/// compactions, restarts and the deletion of a database, and what must be there after each. Each step takes
/// effect wholly or not at all, and may be repeated if it fails.
class Workload {
 public:
  explicit Workload(uint64_t seed);

  /// The data folder, open or not.
  struct Site {
    std::string path;
    std::optional<Folder> folder;
  };
  struct Step {
    std::string name;
    std::function<void(Site&)> perform;
    Contents before;
    Contents after;
  };
  std::vector<Step> steps;
};

}  // namespace coppice
