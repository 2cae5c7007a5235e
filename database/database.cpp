#include "database/database.hpp"

#include "database/access/access_rule.hpp"
#include "database/access/reindexing.hpp"
#include "database/database_cache.hpp"
#include "database/folder.hpp"
#include "database/merge/rules.hpp"
#include "database/restoring.hpp"
#include "database/users.hpp"
#include "support/json_writer.hpp"
#include "views/design_document.hpp"

namespace coppice {
namespace {

/// Signing in may help someone anonymous, and the error says so.
Error refusal_for(const User& user, std::string reason) {
  return user.name ? forbidden(std::move(reason)) : unauthorized(std::move(reason));
}

}  // namespace

Database::Database(std::shared_ptr<DatabaseCache> cache, User user)
    : cache_(std::move(cache)), user_(std::make_shared<const User>(std::move(user))) {}

bool Database::is_partitioned() const { return cache_->is_partitioned(); }

Folder& Database::folder() const { return cache_->folder(); }

const std::shared_ptr<DocumentStore>& Database::shared_store() const { return cache_->store(); }

Json Database::user_context() const {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("db", name()).key("name");
  user().name ? writer.value(*user().name) : writer.value(nullptr);
  writer.field("roles", user().roles).end_object();
  return Json::trusted(std::move(text));
}

bool Database::is_admin() const { return user().is_server_admin() || security()->is_admin(user()); }

bool Database::is_restricted() const {
  if (user().is_server_admin()) return false;
  const std::shared_ptr<const Security> current = security();
  return current->access_rule() && !current->is_admin(user());
}

void Database::require_admin() const {
  if (!is_admin()) throw refusal_for(user(), "You are not a db or server admin.");
}

void Database::require_member() const {
  if (user().is_server_admin() || security()->is_member(user())) return;
  throw refusal_for(user(), user().name ? "You are not allowed to access this db."
                                        : "You are not authorized to access this db.");
}

void Database::require_listing() const {
  if (is_admin()) return;
  if (holds_users() || is_replicator_database(name())) user().require_server_admin();
}

void Database::require_design_access() const {
  if (!is_admin() && holds_users())
    throw forbidden("Only administrators can view design docs in the users database.");
}

bool Database::holds_users() const {
  return name() == "_users" || name().ends_with("/_users") || name() == folder().settings()->users_database;
}

std::shared_ptr<const SystemRules> Database::system_rules() const {
  // The users' rules are static, so their pointer owns nothing.
  if (holds_users()) return {std::shared_ptr<void>(), &user_document_rules()};
  return is_replicator_database(name()) ? folder().replicator_rules() : nullptr;
}

std::shared_ptr<const Security> Database::security() const { return cache_->security(); }

void Database::set_security(JsonView security) const {
  require_admin();
  const auto settings = folder().settings();
  // Whoever holds the folder itself, or copies a whole server, is not bound by this server's configuration.
  const bool is_bound = user() != User::admin() && !is_restoring(user());
  if (name() == settings->users_database && !settings->users_security_editable && is_bound) {
    throw forbidden("You can't edit the security object of the user database.");
  }
  if (security.text().size() > settings->max_document_size) throw Error("document_too_large", "_security");
  const Security wanted(security);
  if (const auto& rule = wanted.access_rule()) {
    const AccessFunction compiled(folder().scripts(), rule->holder, rule->source);
  }
  cache_->save_security(wanted);
  if (store().state().access_backlog_seq != 0) folder().reindexing().request(name());
}

std::shared_ptr<const DesignDocuments> Database::designs() const { return cache_->designs(); }

std::shared_ptr<const MergeRules> Database::merge_rules() const {
  std::shared_ptr<const MergeRules> rules = cache_->merge_rules();
  // A merged account or replication would have passed none of the system's own checks.
  return rules->empty() || !system_rules() ? rules : std::make_shared<const MergeRules>();
}

std::shared_ptr<const DesignDocument> Database::design(std::string_view id) const {
  require_design_access();
  const auto all = designs();
  const auto found =
      std::partition_point(all->begin(), all->end(), [&](const auto& design) { return design->id < id; });
  if (found != all->end() && (*found)->id == id) return *found;
  if (!is_design_id(id)) throw not_found("missing");
  // It is absent, or cannot be used, or has just been written. Reading and parsing it throws the reason.
  return std::make_shared<const DesignDocument>(DesignDocument::parse(get(id).document));
}

}  // namespace coppice
