#pragma once

#include <string>
#include <vector>

#include "database/user.hpp"
#include "support/json.hpp"

namespace coppice {

/// A database's `_security` object: who administers it, and who may use it.
class Security {
 public:
  /// Throws Error "bad_request" unless `names` and `roles` are lists of strings. Other fields are kept.
  explicit Security(JsonView json);

  JsonView json() const { return json_; }
  /// Server admins are admins of every database.
  bool is_admin(const User& user) const;
  /// Admins are members, and so is everyone while the object names no member.
  bool is_member(const User& user) const;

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
};

}  // namespace coppice
