#include "engine/lineage.hpp"

#include "engine/committer.hpp"
#include "engine/keys.hpp"
#include "support/encoding.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

constexpr std::string_view era_setting = "era";
constexpr size_t era_bytes = 6;

std::string end_setting(std::string_view era) { return concat(era_setting, '/', era); }

}  // namespace

void begin_era(Transaction& transaction, uint64_t space, Sequence reached) {
  const std::string key = make_key(space, KeyKind::setting, era_setting);
  if (std::string ending; transaction.get(key, ending))
    transaction.put(make_key(space, KeyKind::setting, end_setting(ending)), concat(reached));
  transaction.put(key, to_hex(random_bytes(era_bytes)));
}

Lineage Lineage::of(const DocumentReader& database) {
  return {database.setting(era_setting).value_or(""), database.state().update_seq};
}

bool Lineage::leads_to(const DocumentReader& database) const {
  const Lineage now = of(database);
  if (era == now.era) return sequence <= now.sequence;
  return sequence <= parse_integer(database.setting(end_setting(era)).value_or("")).value_or(0);
}

}  // namespace coppice
