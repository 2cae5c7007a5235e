#include "http/per_user.hpp"

#include "database/users.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "support/log.hpp"

namespace coppice::http {
namespace {

constexpr size_t batch_size = 100;
constexpr std::chrono::seconds pause_while_unavailable{2};

enum class Access { grant, revoke };

/// `object` with one member set to `value`.
Json with_member(JsonView object, std::string_view name, JsonView value) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonMember& member : object.members()) {
    if (member.raw_name() != name) writer.field(member);
  }
  writer.field(name, value).end_object();
  return Json::trusted(std::move(text));
}

void change_access(const Database& database, const std::string& user, Access access) {
  Json security(database.security()->json());
  bool changed = false;
  for (const std::string_view part : {"admins", "members"}) {
    std::vector<std::string> names;
    for (const JsonView name : security[part]["names"].elements()) names.push_back(name.string());
    const bool was_named = std::erase(names, user) > 0;
    changed |= was_named != (access == Access::grant);
    if (access == Access::grant) names.push_back(user);
    Json group = with_member(security[part], "names", to_json(names));
    // With nobody named at all, the database would be open to everyone.
    if (group["roles"].size() == 0) group = with_member(group, "roles", to_json(std::vector{admin_role}));
    security = with_member(security, part, group);
  }
  if (changed) database.set_security(security);
}

}  // namespace

PerUserDatabases::PerUserDatabases(Folder& folder, Config& config)
    : folder_(folder),
      config_(config),
      watching_config_(config.watch([this] { on_config_changed(); })),
      watching_users_(folder.watch([this](const DatabaseIdentity& database, DatabaseEvent) {
        if (enabled_ && database.name == folder_.settings()->users_database) schedule();
      })) {
  on_config_changed();
}

PerUserDatabases::~PerUserDatabases() { enabled_ = false; }

void PerUserDatabases::on_config_changed() {
  enabled_ = config_.flag("couch_peruser", "enable", false);
  if (enabled_) schedule();
}

void PerUserDatabases::schedule(std::chrono::milliseconds delay) {
  if (!scheduled_.exchange(true)) worker_.post([this] { catch_up(); }, delay);
}

void PerUserDatabases::catch_up() {
  scheduled_ = false;
  try {
    follow_users();
  } catch (const Error& error) {
    if (error.name() != "service_unavailable") throw;
    schedule(pause_while_unavailable);
  }
}

void PerUserDatabases::follow_users() {
  const std::optional<Database> users = folder_.find(folder_.settings()->users_database);
  if (!users) return;
  const std::string& instance = users->store().identity().instance;
  if (std::exchange(instance_, instance) != instance) done_ = 0;
  while (enabled_) {
    const std::vector<DocumentHead> heads = users->store().read().changes(done_, batch_size);
    if (heads.empty()) return;
    for (const DocumentHead& head : heads) {
      if (head.id.starts_with(user_id_prefix)) follow_user(head);
      done_ = head.sequence;
    }
  }
}

void PerUserDatabases::follow_user(const DocumentHead& head) {
  const std::string name = head.id.substr(user_id_prefix.size());
  try {
    head.winner().deleted ? withdraw_from(name) : provide_for(name);
  } catch (const Error& error) {
    if (error.name() == "service_unavailable") throw;
    write_log(LogLevel::error, concat("Cannot update the database of user ", name, ": ", error.what()));
  }
}

std::string PerUserDatabases::database_of(std::string_view name) const {
  return config_.text("couch_peruser", "database_prefix", "userdb-") + to_hex(name);
}

void PerUserDatabases::provide_for(const std::string& name) {
  change_access(folder_.open_or_create(database_of(name)), name, Access::grant);
}

void PerUserDatabases::withdraw_from(const std::string& name) {
  const std::optional<Database> database = folder_.find(database_of(name));
  if (!database) return;
  if (config_.flag("couch_peruser", "delete_dbs", false)) {
    folder_.remove(database->name());
  } else {
    change_access(*database, name, Access::revoke);
  }
}

}  // namespace coppice::http
