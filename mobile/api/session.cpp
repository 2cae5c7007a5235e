#include "mobile/api/session.hpp"

#include <condition_variable>
#include <cstdlib>
#include <map>

#include "database/info.hpp"
#include "engine/data_folder.hpp"
#include "replicator/app/sync.hpp"
#include "support/file.hpp"
#include "support/options.hpp"
#include "support/text.hpp"
#include "views/script/script_pool.hpp"

namespace coppice::mobile {
namespace {

/// Scripts run on the app's threads, whose whole stack is 1 MB in a JVM and 512 kB on Apple's systems.
constexpr uint64_t script_stack_bytes = uint64_t{256} << 10;
constexpr std::string_view name_in_memory = "memory";

/// The folders that are open, by their real paths. An entry that has expired is opening or closing.
struct Registry {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, std::weak_ptr<SharedFolder>> folders;
};

Registry& registry() {
  static auto* const registry = new Registry;
  return *registry;
}

/// Keeps a folder's entry until the folder has closed, or has failed to open.
struct Registration {
  explicit Registration(std::string real_path) : path(std::move(real_path)) {}
  ~Registration() {
    const std::lock_guard lock(registry().mutex);
    registry().folders.erase(path);
    registry().changed.notify_all();
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  const std::string path;
};

struct RegisteredFolder final : Registration, SharedFolder {
  RegisteredFolder(const std::string& real_path, const FolderOptions& options,
                   const replication::Tuning& tuning)
      : Registration(real_path), SharedFolder(real_path, options, tuning) {}
};

std::string real_path(const std::string& path) {
  if (path.empty()) throw bad_request("The data folder's path is empty.");
  create_folders_durably(path);
  const std::unique_ptr<char, decltype(&std::free)> real(::realpath(path.c_str(), nullptr), std::free);
  if (!real) throw_io_error(concat("open ", path), errno);
  return real.get();
}

std::shared_ptr<SharedFolder> share_folder(const std::string& path, const FolderOptions& options,
                                           const replication::Tuning& tuning) {
  Registry& open = registry();
  std::unique_lock lock(open.mutex);
  while (!open.folders.try_emplace(path).second) {
    if (auto shared = open.folders[path].lock()) return shared;
    open.changed.wait(lock);
  }
  lock.unlock();
  auto shared = std::make_shared<RegisteredFolder>(path, options, tuning);
  lock.lock();
  open.folders[path] = shared;
  open.changed.notify_all();
  return shared;
}

struct OpenDatabase final : Object {
  explicit OpenDatabase(Session opened) : session(std::move(opened)) {}
  const Session session;
};

coppice_db* add_database(const std::shared_ptr<SharedFolder>& shared, Database database) {
  return add<coppice_db>(std::make_shared<OpenDatabase>(Session{shared, std::move(database)}), nullptr);
}

}  // namespace

SharedFolder::SharedFolder(const std::string& path, const FolderOptions& options,
                           const replication::Tuning& tuning)
    : folder(path, options), sync_tuning(tuning) {
  configure_for_app();
}

void SharedFolder::configure_for_app() {
  ScriptLimits limits = folder.scripts().limits();
  limits.stack_bytes = std::min(limits.stack_bytes, script_stack_bytes);
  folder.scripts().set_limits(limits);
}

SessionPtr session_of(coppice_db* db) {
  std::shared_ptr<OpenDatabase> open = find<OpenDatabase>(db, "db");
  const Session* const session = &open->session;
  return {std::move(open), session};
}

}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

coppice_db* coppice_open(const char* folder, const char* name, const char* options, coppice_error** error) {
  return guarded(error, [&] {
    const std::string path(text_argument(folder, "folder"));
    check_database_name(text_argument(name, "name"));
    const Options given(options_argument(options), {"create", "small_device"});
    const bool creates = given.flag("create", true);
    if (!creates && !is_data_folder(path)) throw missing_database();
    const auto shared = given.flag("small_device")
                            ? share_folder(real_path(path), FolderOptions::for_small_device(),
                                           replication::small_device_tuning())
                            : share_folder(real_path(path), {}, {});
    return add_database(shared, creates ? shared->folder.open_or_create(name) : shared->folder.open(name));
  });
}

coppice_db* coppice_open_in_memory(coppice_error** error) {
  return guarded(error, [&] {
    const auto shared = std::make_shared<SharedFolder>("", FolderOptions{.engine = {.in_memory = true}},
                                                       replication::Tuning());
    return add_database(shared, shared->folder.create(name_in_memory));
  });
}

bool coppice_delete_database(coppice_db* db, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    // The name may belong to a newer database by now.
    if (session->database.store().is_deleted()) throw missing_database();
    session->shared->folder.remove(session->database.name());
  });
}

bool coppice_compact(coppice_db* db, coppice_error** error) {
  return guarded(error, [&] { session_of(db)->database.store().compact(); });
}

char* coppice_info(coppice_db* db, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    if (session->database.store().is_deleted()) throw missing_database();
    return give(database_info(session->database));
  });
}
