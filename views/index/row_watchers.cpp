#include "views/index/row_watchers.hpp"

#include "views/index/tuning.hpp"

namespace coppice {

void ChangedRows::add(size_t view, std::string_view position) {
  bytes_ += sizeof(std::string) + position.size();
  if (bytes_ > index_tuning::max_changed_position_bytes) views_.clear();
  if (!is_everything()) views_[view].emplace_back(position);
}

RowWatch::RowWatch(RowWatchers& watchers, std::shared_ptr<const DocumentStore> database,
                   IndexDefinitionPtr definition, size_t view, std::vector<KeyRange> ranges,
                   std::function<void()> listener)
    : watchers_(watchers),
      name_{database->identity().space, definition->signature},
      view_(view),
      ranges_(std::move(ranges)),
      listener_(std::move(listener)) {
  const std::lock_guard lock(watchers_.mutex_);
  RowWatchers::Watches& watches = watchers_.indexes_[name_];
  watches.index = {std::move(database), std::move(definition)};
  watches.all.insert(this);
  for (const KeyRange& range : ranges_) watches.by_view[view_].insert(range.begin, range.end, this);
}

RowWatch::~RowWatch() {
  const std::lock_guard lock(watchers_.mutex_);
  RowWatchers::Watches& watches = watchers_.indexes_.at(name_);
  for (const KeyRange& range : ranges_) watches.by_view[view_].erase(range.begin, this);
  watches.all.erase(this);
  if (watches.all.empty()) watchers_.indexes_.erase(name_);
}

std::vector<RowWatchers::Watched> RowWatchers::watched_in(uint64_t space) const {
  std::vector<Watched> watched;
  const std::lock_guard lock(mutex_);
  for (auto place = indexes_.lower_bound({space}); place != indexes_.end() && place->first.space == space;
       ++place) {
    watched.push_back(place->second.index);
  }
  return watched;
}

bool RowWatchers::is_watched(const IndexName& name) const {
  const std::lock_guard lock(mutex_);
  return indexes_.contains(name);
}

void RowWatchers::notify(const IndexName& name, const ChangedRows& changed) const {
  const std::lock_guard lock(mutex_);
  const auto place = indexes_.find(name);
  if (place == indexes_.end()) return;
  if (changed.is_everything()) {
    for (const RowWatch* watch : place->second.all) watch->listener_();
    return;
  }
  for (const auto& [view, ranges] : place->second.by_view) {
    ranges.find(changed.of(view), [](const RowWatch& watch) { watch.listener_(); });
  }
}

}  // namespace coppice
