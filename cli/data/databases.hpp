#pragma once

#include "cli/command.hpp"
#include "cli/data/any_database.hpp"
#include "cli/database_argument.hpp"
#include "cli/unpacked_bundle.hpp"

namespace coppice::cli {

/// What every command on one database is given.
struct CommonArguments {
  std::string database;
  bool json = false;
  std::string trusted_roots;

  /// DB, then `own`, then `--json` and `--ca`.
  std::vector<Option> around(std::vector<Option> own);
};

/// Throws Error "bad_request", which calls the text `what`.
Json json_argument(std::string_view text, std::string_view what);

/// Runs a request for one document, and words its "missing", "deleted" and "no_conflict" for people.
Json about_document(const std::string& id, FunctionRef<Json()> request);

/// Opens what a command names, and holds the data folder, so it must outlive the databases. Methods throw
/// Error "not_found", "folder_in_use" or "bad_request".
class Databases {
 public:
  /// A bundle can only be read.
  enum class Use { reading, changing };
  explicit Databases(const CommonArguments& options, Use use = Use::changing);

  /// A plain folder means its only database.
  std::unique_ptr<AnyDatabase> open();
  /// A plain folder that has no database gets one named `fallback_name`, if that is a legal name.
  std::unique_ptr<AnyDatabase> open_or_create(const std::string& fallback_name = {});
  /// A plain folder means each of its databases.
  void open_each(FunctionRef<void(AnyDatabase&)> visit);

 private:
  Folder& existing_folder();
  void fill_in_name();

  DatabaseArgument argument_;
  std::string trusted_roots_;
  OpenFolders folders_;
  std::optional<UnpackedBundle> bundle_;
};

}  // namespace coppice::cli
