#include "database/security.hpp"

#include "database/access/access_rule.hpp"
#include "support/error.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

constexpr std::string_view security_setting = "security";
constexpr std::string_view feed_key_setting = "feed_key";
constexpr size_t feed_key_bytes = 16;

/// What a database has until its security object is set, so that a crash while creating one leaves it closed.
const std::shared_ptr<const Security>& admin_only() {
  static const auto security = std::make_shared<const Security>(
      JsonView::trusted(R"({"members":{"roles":["_admin"]},"admins":{"roles":["_admin"]}})"));
  return security;
}

std::vector<std::string> parse_strings(JsonView group, std::string_view field) {
  const JsonView list = group[field];
  const auto refusal = [&] { return bad_request(concat(field, " must be a JSON list of strings")); };
  if (list.exists() && !list.is_array()) throw refusal();
  std::vector<std::string> strings;
  for (const JsonView item : list.elements()) {
    if (!item.is_string()) throw refusal();
    strings.push_back(item.string());
  }
  std::sort(strings.begin(), strings.end());
  return strings;
}

}  // namespace

Security::Group Security::Group::parse(JsonView json) {
  if (json.exists() && !json.is_object()) throw bad_request("admins and members must be JSON objects");
  return {.names = parse_strings(json, "names"), .roles = parse_strings(json, "roles")};
}

bool Security::Group::includes(const User& user) const {
  if (user.name && std::binary_search(names.begin(), names.end(), *user.name)) return true;
  return std::any_of(user.roles.begin(), user.roles.end(), [&](const std::string& role) {
    return std::binary_search(roles.begin(), roles.end(), role);
  });
}

Security::Security(JsonView json, uint64_t rule_number) : json_(json) {
  if (!json.is_object()) throw bad_request("The security object must be a JSON object");
  admins_ = Group::parse(json["admins"]);
  // "readers" is the name that CouchDB 1.0 used. Ignoring it would make such a database public.
  members_ = Group::parse(json["members"].exists() ? json["members"] : json["readers"]);
  const JsonView function = json["document_access"];
  if (!function.exists() || function.is_null()) return;
  if (!function.is_string()) throw bad_request("document_access must be a function, in a string");
  access_rule_ = std::make_shared<const AccessRule>(function.string(), rule_number);
}

std::shared_ptr<const Security> Security::load(const DocumentReader& reader) {
  const std::optional<std::string> stored = reader.setting(security_setting);
  if (!stored) return admin_only();
  auto security = std::make_shared<Security>(JsonView::trusted(*stored), reader.state().access_rule);
  security->feed_key_ = reader.setting(feed_key_setting).value_or("");
  return security;
}

void Security::save(DocumentStore& store, const Security& previous) const {
  DocumentStore::Settings settings{{security_setting, json_.text()}};
  if (previous.feed_key_.empty()) settings.emplace_back(feed_key_setting, random_bytes(feed_key_bytes));
  store.set_access(settings, access_rule_ ? access_rule_->fingerprint : 0);
}

bool Security::is_admin(const User& user) const { return user.is_server_admin() || admins_.includes(user); }

bool Security::is_member(const User& user) const {
  return (members_.names.empty() && members_.roles.empty()) || members_.includes(user) || is_admin(user);
}

}  // namespace coppice
