#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace coppice {

inline constexpr std::string_view admin_role = "_admin";

/// Who is asking. By default nobody in particular: anonymous, with no roles.
struct User {
  std::optional<std::string> name;
  std::vector<std::string> roles;

  /// Whoever holds the data folder itself: the command line, an app that embeds us, our own services.
  static User admin() { return {.roles = {std::string(admin_role)}}; }

  bool has_role(std::string_view role) const {
    return std::find(roles.begin(), roles.end(), role) != roles.end();
  }
  bool is_server_admin() const { return has_role(admin_role); }
  /// Throws Error "unauthorized".
  void require_server_admin() const;

  bool operator==(const User&) const = default;
};

}  // namespace coppice
