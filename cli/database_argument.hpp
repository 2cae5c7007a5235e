#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "engine/data_folder.hpp"
#include "replicator/specification.hpp"

namespace coppice::cli {

/// A database as the command line names it: a URL, `DIR#NAME`, or `DIR` where the name is evident.
struct DatabaseArgument {
  /// Throws Error "bad_request".
  static DatabaseArgument parse(std::string_view text);
  /// With no credentials.
  std::string str() const { return remote ? remote->url : folder + '#' + name; }

  std::optional<replication::RemoteAddress> remote;
  std::string folder;
  /// Empty if it was not given.
  std::string name;
};

/// The data folders that one command uses, each opened once.
class OpenFolders {
 public:
  enum class IfMissing { fail, create };

  OpenFolders();
  ~OpenFolders();

  /// Throws Error "not_found", or what Folder's constructor throws.
  Folder& open(const std::string& path, IfMissing if_missing);

 private:
  std::map<std::string, std::unique_ptr<Folder>> by_real_path_;
};

/// The names of a folder's databases, apart from the system's.
std::vector<std::string> own_databases(Folder& folder);

}  // namespace coppice::cli
