#pragma once

#include <memory>
#include <string>
#include <vector>

#include "database/user.hpp"
#include "support/json.hpp"

namespace coppice {

class DocumentReader;
class DocumentStore;
struct AccessRule;

/// A database's `_security` object: who administers it, and who may use it.
class Security {
 public:
  /// Throws Error "bad_request" unless `names` and `roles` are lists of strings, and `document_access` is a
  /// string. Other fields are kept.
  explicit Security(JsonView json, uint64_t rule_number = 0);
  /// The database's, as it was stored.
  static std::shared_ptr<const Security> load(const DocumentReader& reader);
  /// Stores it in place of `previous`. A new access function holds from that commit on.
  void save(DocumentStore& store, const Security& previous) const;

  JsonView json() const { return json_; }
  /// Server admins are admins of every database.
  bool is_admin(const User& user) const;
  /// Admins are members, and so is everyone while the object names no member.
  bool is_member(const User& user) const;
  /// Null unless it has `document_access`.
  const std::shared_ptr<const AccessRule>& access_rule() const { return access_rule_; }
  /// A secret that signs members' sequences. Empty unless it has been stored.
  const std::string& feed_key() const { return feed_key_; }

 private:
  struct Group {
    std::vector<std::string> names;
    std::vector<std::string> roles;

    static Group parse(JsonView json);
    bool includes(const User& user) const;
  };

  Json json_;
  Group admins_;
  Group members_;
  std::shared_ptr<const AccessRule> access_rule_;
  std::string feed_key_;
};

}  // namespace coppice
