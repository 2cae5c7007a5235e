#include "database/database_cache.hpp"

#include <algorithm>

#include "database/merge/rules.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "views/design_document.hpp"

namespace coppice {
namespace {

std::shared_ptr<const DesignDocument> load_design(const DocumentReader& reader, const DocumentHead& head) {
  const std::vector<Document> loaded = reader.load_winners({&head, 1});
  try {
    return std::make_shared<const DesignDocument>(DesignDocument::parse(loaded.front()));
  } catch (const Error& error) {
    write_log(LogLevel::warning, concat("Ignoring ", head.id, ": ", error.reason()));
    return nullptr;
  }
}

}  // namespace

DatabaseCache::DatabaseCache(Folder& folder, std::shared_ptr<DocumentStore> store)
    : folder_(folder),
      store_(std::move(store)),
      partitioned_(JsonView::trusted(store_->identity().properties)["partitioned"].is_true()) {}

template <class Value>
std::shared_ptr<const Value> DatabaseCache::if_current(const Versioned<Value>& cached) {
  const uint64_t version = store_->state().rules_version;
  const std::lock_guard lock(mutex_);
  return cached.version >= version ? cached.value : nullptr;
}

template <class Value>
void DatabaseCache::keep(Versioned<Value>& cached, Versioned<Value> loaded) {
  const std::lock_guard lock(mutex_);
  if (loaded.version >= cached.version) std::swap(cached, loaded);
}

std::shared_ptr<const Security> DatabaseCache::security() {
  if (auto cached = if_current(security_)) return cached;
  const DocumentReader reader = store_->read();
  std::shared_ptr<const Security> security = Security::load(reader);
  keep(security_, {security, reader.state().rules_version});
  return security;
}

void DatabaseCache::save_security(const Security& wanted) { wanted.save(*store_, *security()); }

std::shared_ptr<const DesignDocuments> DatabaseCache::loaded_designs() { return if_current(designs_); }

std::shared_ptr<const DesignDocuments> DatabaseCache::designs() {
  if (auto cached = loaded_designs()) return cached;
  // A new database has no design document, which saves its first write two reads.
  if (const DatabaseState state = store_->state(); state.update_seq == 0) {
    auto none = std::make_shared<const DesignDocuments>();
    keep(merge_rules_, {std::make_shared<const MergeRules>(), state.rules_version});
    keep(designs_, {none, state.rules_version});
    return none;
  }
  const std::lock_guard lock(parsing_mutex_);
  if (auto cached = loaded_designs()) return cached;

  const auto by_body = [](const ParsedDesign& left, const ParsedDesign& right) {
    return left.body < right.body;
  };
  const DocumentReader reader = store_->read();
  const KeyRange ids = KeyRange::with_prefix(design_prefix);
  auto designs = std::make_shared<DesignDocuments>();
  std::vector<ParsedDesign> parsed;
  for (const DocumentHead& head : reader.list({.begin = ids.begin, .end = ids.end}, SIZE_MAX)) {
    ParsedDesign entry{.body = head.winner().body};
    const auto known = std::lower_bound(parsed_.begin(), parsed_.end(), entry, by_body);
    entry.design =
        known != parsed_.end() && known->body == entry.body ? known->design : load_design(reader, head);
    if (entry.design) designs->push_back(entry.design);
    parsed.push_back(std::move(entry));
  }
  std::sort(parsed.begin(), parsed.end(), by_body);
  parsed_ = std::move(parsed);
  auto rules = std::make_shared<MergeRules>();
  for (const auto& design : *designs) rules->add_if_sound(*design->json);
  keep(merge_rules_, {std::move(rules), reader.state().rules_version});
  keep(designs_, {designs, reader.state().rules_version});
  return designs;
}

std::shared_ptr<const MergeRules> DatabaseCache::merge_rules() {
  if (auto cached = if_current(merge_rules_)) return cached;
  designs();
  const std::lock_guard lock(mutex_);
  return merge_rules_.value;
}

}  // namespace coppice
