#include "cli/database_argument.hpp"

#include <filesystem>

#include "database/folder.hpp"
#include "support/percent.hpp"
#include "support/text.hpp"

namespace coppice::cli {

DatabaseArgument DatabaseArgument::parse(std::string_view text) {
  // A URL with its scheme mistyped or left out is refused as one: as a path, its password would be printed.
  const size_t colon = text.find(':');
  if (colon != std::string_view::npos &&
      (text.substr(colon).starts_with(":/") || text.find('@', colon) != std::string_view::npos)) {
    auto remote = replication::RemoteAddress::parse(text);
    std::string name = percent_decode(remote.url.substr(remote.url.rfind('/') + 1));
    return {.remote = std::move(remote), .name = std::move(name)};
  }
  const size_t mark = text.rfind('#');
  DatabaseArgument argument{.folder = std::string(text.substr(0, mark))};
  if (argument.folder.empty()) throw bad_request("A database is a URL, DIR#NAME or DIR.");
  if (mark != std::string_view::npos) {
    argument.name = text.substr(mark + 1);
    check_database_name(argument.name);
  }
  return argument;
}

OpenFolders::OpenFolders() = default;
OpenFolders::~OpenFolders() = default;

Folder& OpenFolders::open(const std::string& path, IfMissing if_missing) {
  if (if_missing == IfMissing::fail && !is_data_folder(path))
    throw not_found(concat("There is no data folder at ", path, '.'));
  const auto real_path = std::filesystem::weakly_canonical(std::filesystem::absolute(path) / "");
  std::unique_ptr<Folder>& folder = by_real_path_[(real_path / "").string()];
  if (!folder) folder = std::make_unique<Folder>(path);
  return *folder;
}

std::vector<std::string> own_databases(Folder& folder) {
  std::vector<std::string> names;
  folder.engine().list({}, [&](const DatabaseIdentity& database) {
    if (!database.name.starts_with('_')) names.push_back(database.name);
    return true;
  });
  return names;
}

}  // namespace coppice::cli
