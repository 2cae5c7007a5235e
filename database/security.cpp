#include "database/security.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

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

Security::Security(JsonView json) : json_(json) {
  if (!json.is_object()) throw bad_request("The security object must be a JSON object");
  admins_ = Group::parse(json["admins"]);
  // "readers" is the name that CouchDB 1.0 used. Ignoring it would make such a database public.
  members_ = Group::parse(json["members"].exists() ? json["members"] : json["readers"]);
}

bool Security::is_admin(const User& user) const { return user.is_server_admin() || admins_.includes(user); }

bool Security::is_member(const User& user) const {
  return (members_.names.empty() && members_.roles.empty()) || members_.includes(user) || is_admin(user);
}

}  // namespace coppice
