#include "cli/database_argument.hpp"

#include <unistd.h>

#include <climits>
#include <filesystem>

#include "cli/credentials.hpp"
#include "database/folder.hpp"
#include "replicator/bundle/bundle.hpp"
#include "replicator/remote/attachment_origin.hpp"
#include "support/percent.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

Error with_url_to_use(const Error& error, std::string_view database) {
  const std::string& reason = error.reason();
  const size_t start = reason.rfind(" at http");
  if (error.name() != "folder_in_use" || start == std::string::npos) return error;
  const std::string_view server = split(std::string_view(reason).substr(start + 4), ' ').front();
  return {error.name(), concat(reason, " Use ", server, database.empty() ? "" : "/", percent_encode(database),
                               " instead.")};
}

}  // namespace

DatabaseArgument DatabaseArgument::parse(std::string_view text, const std::string& trusted_roots) {
  if (looks_like_url(text)) {
    auto remote = replication::RemoteAddress::parse(text);
    complete_login(remote);
    if (!trusted_roots.empty()) remote.trusted_roots = read_file(trusted_roots);
    std::string name = percent_decode(remote.url.substr(remote.url.rfind('/') + 1));
    return {.remote = std::move(remote), .name = std::move(name)};
  }
  if (is_bundle_path(text)) return {.bundle = std::string(text)};
  const size_t mark = text.rfind('#');
  DatabaseArgument argument{.folder = std::string(text.substr(0, mark))};
  if (argument.folder.empty()) throw bad_request("A database is a URL, DIR#NAME, DIR or FILE.coppice.");
  if (mark != std::string_view::npos) {
    argument.name = text.substr(mark + 1);
    check_database_name(argument.name);
  }
  return argument;
}

void DatabaseArgument::read_bundle_name() { name = replication::bundled_database_name(bundle); }

bool looks_like_url(std::string_view text) {
  const size_t colon = text.find(':');
  return colon != std::string_view::npos &&
         (text.substr(colon).starts_with(":/") || text.find('@', colon) != std::string_view::npos);
}

Error no_database_at(std::string_view where) {
  return not_found(concat("There is no database at ", where, '.'));
}

bool is_bundle_path(std::string_view text) {
  std::error_code absent;
  return text.ends_with(replication::bundle_extension) && !std::filesystem::is_directory(text, absent);
}

void recall_attachment_origin(const Database& database, const std::string& trusted_roots) {
  std::optional<replication::RemoteAddress> origin = replication::noted_attachment_origin(database);
  if (!origin) return;
  complete_login(*origin);
  if (!trusted_roots.empty()) origin->trusted_roots = read_file(trusted_roots);
  replication::add_attachment_origin(
      {.source = std::move(*origin),
       .target = replication::LocalAddress{&database.folder(), database.name()},
       .lazy_attachments = true});
}

std::string host_name() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

OpenFolders::OpenFolders() = default;
OpenFolders::~OpenFolders() = default;

Folder& OpenFolders::open(const std::string& path, IfMissing if_missing, std::string_view database) {
  if (if_missing == IfMissing::fail && !is_data_folder(path))
    throw not_found(concat("There is no data folder at ", path, '.'));
  const auto real_path = std::filesystem::weakly_canonical(std::filesystem::absolute(path) / "");
  std::unique_ptr<Folder>& folder = by_real_path_[(real_path / "").string()];
  try {
    if (!folder) folder = std::make_unique<Folder>(path);
  } catch (const Error& error) {
    throw with_url_to_use(error, database);
  }
  return *folder;
}

void fill_in_names(DatabaseArgument& first, DatabaseArgument& second, OpenFolders& folders) {
  if (first.is_bundle()) first.read_bundle_name();
  if (first.name.empty() && is_data_folder(first.folder)) {
    Folder& folder = folders.open(first.folder, OpenFolders::IfMissing::fail, second.name);
    const std::vector<std::string> names = own_databases(folder);
    if (names.size() == 1 && !folder.engine().find(second.name)) first.name = names.front();
  }
  if (first.name.empty()) first.name = second.name;
  if (second.name.empty()) second.name = first.name;
  if (first.name.empty() && !first.is_bundle())
    throw bad_request(
        concat("Say which database of ", first.folder, " is meant, as in ", first.folder, "#NAME."));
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
