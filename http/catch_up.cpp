#include "http/catch_up.hpp"

#include "database/folder.hpp"
#include "http/auth/authenticator.hpp"
#include "http/saved_config.hpp"

namespace coppice::http {

void catch_up_for(const Request& request, Services& services) {
  Folder& folder = services.folder;
  const std::shared_ptr<const Settings> settings = folder.settings();
  std::vector<std::string_view> databases = {settings->users_database};
  const std::string_view first = request.path().empty() ? "" : request.path()[0];
  if (is_database_name(first) && first != databases.front()) databases.push_back(first);
  folder.engine().catch_up(databases);

  refresh_saved_config(*folder.engine().other_nodes(), services.config);
  if (const auto now = folder.settings(); now->users_database != settings->users_database)
    folder.engine().catch_up(now->users_database);
  services.authenticator.look_for_changes();
}

}  // namespace coppice::http
