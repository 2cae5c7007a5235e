#include "database/live/document_watchers.hpp"

#include <algorithm>

#include "database/annotations.hpp"
#include "support/bytes.hpp"

namespace coppice {
namespace {

/// After a larger burst, running every query again costs less than reading every change.
constexpr Sequence max_changes_to_read = 20'000;

std::string name_of(const std::vector<mango::FieldPath>& columns) {
  std::string name;
  for (const mango::FieldPath& column : columns) put_sized(name, column.text());
  return name;
}

/// If a `$regex` gives up, the query is run, and reports it.
bool may_match(const mango::FindQuery& query, const DocumentHead& head, const Document& document) try {
  return query.selector.matches(document, query.conflicts ? conflict_annotation(head.leaves) : "");
} catch (const Error&) {
  return true;
}

}  // namespace

DocumentWatch::DocumentWatch(std::shared_ptr<DocumentWatchers> watchers, Alarm& alarm,
                             const mango::FindQuery* query)
    : watchers_(std::move(watchers)),
      alarm_(alarm),
      query_(query),
      outlines_(query ? mango::outlines_of(query->selector.root()) : std::vector<mango::Outline>()) {
  const std::lock_guard lock(watchers_->mutex_);
  watchers_->all_.insert(this);
  for (const mango::Outline& outline : outlines_) {
    DocumentWatchers::Outlines& alike = watchers_->by_columns_[name_of(outline.columns)];
    alike.columns = outline.columns;
    alike.ranges.insert(outline.positions.begin, outline.positions.end, this);
  }
}

DocumentWatch::~DocumentWatch() {
  set_ids({});
  const std::lock_guard lock(watchers_->mutex_);
  watchers_->all_.erase(this);
  for (const mango::Outline& outline : outlines_) {
    const auto alike = watchers_->by_columns_.find(name_of(outline.columns));
    if (alike == watchers_->by_columns_.end()) continue;
    alike->second.ranges.erase(outline.positions.begin, this);
    if (alike->second.ranges.empty()) watchers_->by_columns_.erase(alike);
  }
}

bool DocumentWatch::set_ids(std::vector<std::string> ids) {
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  if (ids == ids_) return false;
  const bool has_new = !std::includes(ids_.begin(), ids_.end(), ids.begin(), ids.end());
  const std::lock_guard lock(watchers_->mutex_);
  for (const std::string& id : ids_) watchers_->by_id_.erase({id, this});
  ids_.swap(ids);
  for (const std::string& id : ids_) watchers_->by_id_.emplace(id, this);
  return has_new;
}

DocumentWatchers::DocumentWatchers(std::shared_ptr<DocumentStore> store, ThreadPool& threads)
    : store_(std::move(store)), threads_(threads), followed_(store_->state()) {}

void DocumentWatchers::follow_soon() {
  threads_.post([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->follow();
  });
}

void DocumentWatchers::follow() {
  const uint64_t commits = commits_;
  if (!follow_changes(std::exchange(followed_, store_->state()))) {
    const std::lock_guard lock(mutex_);
    for (const DocumentWatch* watch : all_) watch->alarm_.raise();
  }
  if ((commits_ -= commits) > 0) follow_soon();
}

bool DocumentWatchers::follow_changes(const DatabaseState& before) try {
  if (store_->is_deleted() || before.rules_version != followed_.rules_version ||
      before.purge_seq != followed_.purge_seq) {
    return false;
  }
  std::unique_lock lock(mutex_);
  const bool needs_bodies = !by_columns_.empty();
  if (!needs_bodies && by_id_.empty()) return true;
  lock.unlock();
  if (followed_.update_seq - before.update_seq > max_changes_to_read) {
    raise_readers();
    return true;
  }

  const DocumentReader reader = store_->read();
  for (Sequence reached = before.update_seq; reached < followed_.update_seq;) {
    const std::vector<DocumentHead> heads =
        reader.changes(reached, std::min<uint64_t>(reader.batch_size(), followed_.update_seq - reached));
    if (heads.empty()) break;
    reached = heads.back().sequence;
    const std::vector<Document> documents =
        needs_bodies ? reader.load_winners(heads) : std::vector<Document>();
    for (size_t index = 0; index < heads.size(); ++index) {
      const std::lock_guard one_document(mutex_);
      const std::string_view id = heads[index].id;
      for (auto place = by_id_.lower_bound({id, nullptr}); place != by_id_.end() && place->first == id;
           ++place)
        place->second->alarm_.raise();
      if (needs_bodies && !documents[index].deleted) raise_matching(heads[index], documents[index]);
    }
  }
  return true;
} catch (const Error&) {
  // The queries will meet it too, and have someone to tell.
  return false;
}

void DocumentWatchers::raise_matching(const DocumentHead& head, const Document& document) const {
  for (const auto& [name, alike] : by_columns_) {
    const auto position = mango::position_in_outline(alike.columns, JsonView::trusted(document.body));
    if (!position) continue;
    alike.ranges.find({&*position, 1}, [&](const DocumentWatch& watch) {
      if (!watch.alarm_.is_raised() && may_match(*watch.query_, head, document)) watch.alarm_.raise();
    });
  }
}

void DocumentWatchers::raise_readers() {
  const std::lock_guard lock(mutex_);
  for (const DocumentWatch* watch : all_) {
    if (watch->query_ || !watch->ids_.empty()) watch->alarm_.raise();
  }
}

void DocumentWatchers::start() {
  subscription_ = store_->watch([this] { notice_commit(); });
  notice_commit();
}

void DocumentWatchers::notice_commit() {
  if (commits_++ == 0) follow_soon();
}

std::shared_ptr<DocumentWatchers> WatchedDatabases::watchers_of(const std::shared_ptr<DocumentStore>& store) {
  const std::lock_guard lock(mutex_);
  if (databases_.size() >= size_to_prune_at_) {
    std::erase_if(databases_, [](const auto& entry) { return entry.second.expired(); });
    size_to_prune_at_ = 2 * databases_.size() + 1;
  }
  std::weak_ptr<DocumentWatchers>& known = databases_[store->identity().space];
  std::shared_ptr<DocumentWatchers> watchers = known.lock();
  if (watchers) return watchers;
  known = watchers = std::make_shared<DocumentWatchers>(store, threads_);
  watchers->start();
  return watchers;
}

}  // namespace coppice
