#include "http/context.hpp"

#include "database/folder.hpp"
#include "database/restoring.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {

std::optional<std::string_view> Context::find_param(std::string_view name) const {
  for (const Field& field : params_) {
    if (field.name == name) return field.value;
  }
  return std::nullopt;
}

const Database& Context::database() {
  if (database_checked_) return *database_;
  const std::string_view name = param("db");
  if (user_.is_server_admin() && request_.header(restoring_header) == "true") {
    database_ = folder().open(name, restoring(user_));
  } else if (database_ && database_->name() == name && database_->user() == user_ &&
             !database_->store().is_deleted()) {
    // A connection tends to stay with one database, and opening it takes a lock that every loop shares.
    database_->require_member();
  } else {
    database_ = folder().open(name, user_);
  }
  database_checked_ = true;
  return *database_;
}

bool Context::is_restricted() try {
  return !user_.is_server_admin() && find_param("db") && database().is_restricted();
} catch (const Error&) {
  // The route will meet it too, unless it has another complaint first.
  return false;
}

std::string Context::absolute_url(std::string_view path) const {
  const std::string_view host = request_.header(settings_->forwarded_host_header)
                                    .value_or(request_.header("Host").value_or("localhost"));
  return concat(request_.seems_secure() ? "https://" : "http://", host, path);
}

}  // namespace coppice::http
