#include "cli/data/databases.hpp"

#include "cli/data/local_database.hpp"
#include "cli/data/remote_database.hpp"
#include "database/folder.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

using IfMissing = OpenFolders::IfMissing;

bool is_legal_name(const std::string& name) {
  try {
    check_database_name(name);
    return !name.starts_with('_');
  } catch (const Error&) {
    return false;
  }
}

Error name_needed(const std::string& folder) {
  return bad_request(concat("Say which database of ", folder, " is meant, as in ", folder, "#NAME."));
}

}  // namespace

std::vector<Option> CommonArguments::around(std::vector<Option> own) {
  own.insert(own.begin(), {"DB", &database, "The database: a URL, DIR#NAME or DIR"});
  own.push_back(json_option(json));
  own.push_back(trusted_roots_option(trusted_roots));
  return own;
}

Json json_argument(std::string_view text, std::string_view what) {
  try {
    return Json::parse(text);
  } catch (const Error& error) {
    throw bad_request(concat(what, " must be JSON (", error.what(), ")."));
  }
}

Json about_document(const std::string& id, FunctionRef<Json()> request) {
  try {
    return request();
  } catch (const Error& error) {
    const std::string& reason = error.reason();
    if (reason != "missing" && reason != "deleted" && reason != "no_conflict") throw;
    throw not_found(concat("The document ", to_json(id).text(),
                           reason == "no_conflict" ? " has no conflict" : " is " + reason, '.'));
  }
}

Databases::Databases(const CommonArguments& options, Use use)
    : argument_(DatabaseArgument::parse(options.database, options.trusted_roots)),
      trusted_roots_(options.trusted_roots) {
  if (!argument_.is_bundle() || use == Use::reading) return;
  throw bad_request(concat(options.database, " is a bundle. Restore it first: coppice replicate ",
                           options.database, " DIR#NAME --create"));
}

std::unique_ptr<AnyDatabase> Databases::open() {
  if (argument_.remote) return std::make_unique<RemoteDatabase>(*argument_.remote);
  if (argument_.is_bundle())
    return local_database(bundle_.emplace(argument_.bundle).database(), argument_.str());
  fill_in_name();
  std::optional<Database> database = existing_folder().find(argument_.name);
  if (!database) throw no_database_at(argument_.str());
  recall_attachment_origin(*database, trusted_roots_);
  return local_database(std::move(*database), argument_.str());
}

std::unique_ptr<AnyDatabase> Databases::open_or_create(const std::string& fallback_name) {
  if (argument_.remote) {
    auto database = std::make_unique<RemoteDatabase>(*argument_.remote);
    database->create_if_missing();
    return database;
  }
  if (argument_.name.empty() &&
      (!is_data_folder(argument_.folder) || own_databases(existing_folder()).empty())) {
    if (!is_legal_name(fallback_name)) throw name_needed(argument_.folder);
    argument_.name = fallback_name;
  }
  fill_in_name();
  Folder& folder = folders_.open(argument_.folder, IfMissing::create, argument_.name);
  return local_database(folder.open_or_create(argument_.name), argument_.str());
}

void Databases::open_each(FunctionRef<void(AnyDatabase&)> visit) {
  if (!argument_.name.empty() || argument_.is_bundle()) return visit(*open());
  std::vector<std::string> names;
  existing_folder().engine().list({}, [&](const DatabaseIdentity& database) {
    names.push_back(database.name);
    return true;
  });
  for (const std::string& name : names)
    visit(*local_database(existing_folder().open(name), concat(argument_.folder, '#', name)));
}

Folder& Databases::existing_folder() {
  return folders_.open(argument_.folder, IfMissing::fail, argument_.name);
}

void Databases::fill_in_name() {
  if (!argument_.name.empty()) return;
  const std::vector<std::string> names = own_databases(existing_folder());
  if (names.empty()) throw not_found(concat("There is no database in ", argument_.folder, '.'));
  if (names.size() > 1) throw name_needed(argument_.folder);
  argument_.name = names.front();
}

}  // namespace coppice::cli
