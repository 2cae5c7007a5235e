#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace coppice::simulation {

/// A replica's data folder. A copy is a backup, and costs nothing until either is written.
struct Disk {
  using Table = std::map<std::string, std::string, std::less<>>;
  using SharedTable = std::shared_ptr<Table>;

  SharedTable documents = std::make_shared<Table>();
  SharedTable indexes = std::make_shared<Table>();
  /// The indexes are never synced, so a crash may take them back to this.
  SharedTable older_indexes = indexes;
  /// The numbers of the edits that were acknowledged on it.
  std::vector<size_t> acknowledged;
};

}  // namespace coppice::simulation
