#include "database/read_filter.hpp"

#include "database/system_rules.hpp"

namespace coppice {

ReadFilter::ReadFilter(const Database& database) : database_(database) {
  if (database.user().is_server_admin()) return;
  rules_ = database.system_rules();
  if (rules_ && database.is_admin()) rules_ = nullptr;
}

bool ReadFilter::apply_rules(Document& document) const {
  if (is_local_id(document.id)) return true;
  if (is_design_id(document.id)) return !database_.holds_users();
  return rules_->before_read(database_, document);
}

}  // namespace coppice
