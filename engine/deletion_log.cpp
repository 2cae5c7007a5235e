#include "engine/deletion_log.hpp"

#include "engine/committer.hpp"
#include "engine/engine.hpp"
#include "engine/keys.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// The log is a ring of settings, so that a deletion rewrites only one page of it.
constexpr uint64_t names_per_page = 100;
constexpr uint64_t ring_pages = remembered_deletions / names_per_page + 1;
constexpr std::string_view count_setting = "deletions";

std::string page_setting(uint64_t page) { return concat(count_setting, '/', page % ring_pages); }
std::string setting_key(std::string_view name) { return make_key(folder_space, KeyKind::setting, name); }

}  // namespace

void log_deletion(Transaction& transaction, std::string_view name) {
  std::string digits;
  const uint64_t count =
      transaction.get(setting_key(count_setting), digits) ? parse_integer(digits).value_or(0) : 0;
  const std::string page_key = setting_key(page_setting(count / names_per_page));
  std::string page;
  if (count % names_per_page > 0) transaction.get(page_key, page);
  put_sized(page, name);
  transaction.put(page_key, page);
  transaction.put(setting_key(count_setting), concat(count + 1));
}

std::vector<std::string> logged_deletions(Engine& engine) {
  const uint64_t count = parse_integer(engine.setting(count_setting).value_or("")).value_or(0);
  const uint64_t pages = (count + names_per_page - 1) / names_per_page;
  std::vector<std::string> names;
  for (uint64_t page = pages > ring_pages ? pages - ring_pages : 0; page < pages; ++page) {
    const std::string bytes = engine.setting(page_setting(page)).value_or("");
    for (ByteReader reader(bytes); !reader.empty();) names.emplace_back(reader.sized());
  }
  return names;
}

}  // namespace coppice
