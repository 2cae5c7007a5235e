#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "engine/data_folder.hpp"
#include "replicator/specification.hpp"

namespace coppice {
class Database;
}

namespace coppice::cli {

/// A database as the command line names it: a URL, `DIR#NAME`, `DIR` where the name is evident, or a bundle.
struct DatabaseArgument {
  /// A URL gets its login completed, and trusts the PEM file `trusted_roots` if that is not empty.
  /// Throws Error "bad_request".
  static DatabaseArgument parse(std::string_view text, const std::string& trusted_roots = {});
  /// With no credentials.
  std::string str() const { return remote ? remote->url : is_bundle() ? bundle : folder + '#' + name; }
  bool is_bundle() const { return !bundle.empty(); }
  /// Takes the name of the database that the bundle was made of. Throws what verify_bundle throws.
  void read_bundle_name();

  std::optional<replication::RemoteAddress> remote;
  std::string folder;
  std::string bundle;
  /// Empty if it was not given.
  std::string name;
};

/// `where` is as `str` gives it.
Error no_database_at(std::string_view where);

/// One with its scheme mistyped or left out is taken for a URL too: as a path, its password would be printed.
bool looks_like_url(std::string_view text);
/// FILE.coppice, unless it is a folder.
bool is_bundle_path(std::string_view text);

/// Lets the database fetch the attachments that an earlier command left on a server, with the login that
/// .netrc or COPPICE_PASSWORD gives.
void recall_attachment_origin(const Database& database, const std::string& trusted_roots);

/// For Specification::runner.
std::string host_name();

/// The data folders that one command uses, each opened once.
class OpenFolders {
 public:
  enum class IfMissing { fail, create };

  OpenFolders();
  ~OpenFolders();

  /// Throws Error "not_found", or what Folder's constructor throws. If a server holds the folder, the reason
  /// gives the URL to use: that of `database`, if it is not empty.
  Folder& open(const std::string& path, IfMissing if_missing, std::string_view database = {});

 private:
  std::map<std::string, std::unique_ptr<Folder>> by_real_path_;
};

/// A plain folder takes the other argument's name. The first may instead mean its only database.
void fill_in_names(DatabaseArgument& first, DatabaseArgument& second, OpenFolders& folders);

/// The names of a folder's databases, apart from the system's.
std::vector<std::string> own_databases(Folder& folder);

}  // namespace coppice::cli
