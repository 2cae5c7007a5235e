#include "database/change_source.hpp"

#include <algorithm>

namespace coppice {
namespace {

// Looking a document up costs about as much as passing this many in a scan.
constexpr uint64_t changes_per_look_up = 8;
// Bounds the memory for looking up a long list of ids.
constexpr size_t ids_per_look_up = 4096;

}  // namespace

ChangeSource::ChangeSource(Direction direction, std::optional<std::vector<std::string>> ids)
    : direction_(direction), ids_(std::move(ids)) {
  if (!ids_) return;
  std::sort(ids_->begin(), ids_->end());
  ids_->erase(std::unique(ids_->begin(), ids_->end()), ids_->end());
}

void ChangeSource::narrow(const Database& database, const Selector& selector) {
  database_ = &database;
  selector_ = &selector;
}

ChangeSource::Page ChangeSource::read(const DocumentReader& reader, Sequence from, size_t count) {
  if (selector_) return read_narrowed(reader, from, count);
  if (!ids_) return scan(reader, from, count);

  const bool ascending = direction_ == Direction::ascending;
  const bool plan_is_spent = ascending ? from >= planned_at_ : planned_at_ == 0;
  if (plan_is_spent) {
    const uint64_t changes_left = ascending ? reader.state().update_seq - from : from;
    if (changes_left <= ids_->size() * changes_per_look_up) {
      Page page = scan(reader, from, count);
      keep_listed(page.heads);
      return page;
    }
    plan(reader);
  }
  return read_planned(reader, from, count);
}

void ChangeSource::keep_listed(std::vector<DocumentHead>& heads) const {
  if (!ids_) return;
  std::erase_if(heads, [&](const DocumentHead& head) {
    return !std::binary_search(ids_->begin(), ids_->end(), head.id);
  });
}

ChangeSource::Page ChangeSource::scan(const DocumentReader& reader, Sequence from, size_t count) const {
  const Sequence end = direction_ == Direction::ascending ? reader.state().update_seq : 0;
  Page page{.reached = end, .is_last = true};
  if (from == end) return page;
  page.heads = reader.changes(from, count, direction_);
  if (page.heads.size() == count) {
    page.reached = page.heads.back().sequence;
    page.is_last = page.reached == end;
  }
  return page;
}

// A feed may end after any page, so it spends on a plan no more than it has spent on scanning. However a
// client pages, it then pays at most a constant factor over a scan.
ChangeSource::Page ChangeSource::read_narrowed(const DocumentReader& reader, Sequence from, size_t count) {
  const bool ascending = direction_ == Direction::ascending;
  if (indexed_ && (ascending ? from < indexed_->through : from <= indexed_->through + 1))
    return read_indexed(reader, from, count);
  if (indexed_ && ascending) {
    indexed_.reset();
    scanned_ = ask_at_ = 0;
  }
  if (!indexed_ && scanned_ >= ask_at_) {
    ask_at_ = 2 * scanned_ + 1;
    indexed_ = plan_changes(*database_, *selector_, ascending ? from : 0, scanned_ + count);
    // The plan may be newer than this reader, and so leave out a change that the reader still shows.
    if (indexed_) return {.reached = from};
  }
  Page page = scan(reader, from, count);
  scanned_ += page.heads.size();
  if (page.is_last) scanned_ = ask_at_ = 0;
  return page;
}

ChangeSource::Page ChangeSource::read_indexed(const DocumentReader& reader, Sequence from,
                                              size_t count) const {
  const std::vector<Sequence>& all = indexed_->sequences;
  const bool ascending = direction_ == Direction::ascending;
  std::vector<Sequence> next;
  if (ascending) {
    const auto first = std::upper_bound(all.begin(), all.end(), from);
    std::copy_n(first, std::min<size_t>(count, all.end() - first), std::back_inserter(next));
  } else {
    const auto first = std::upper_bound(all.rbegin(), all.rend(), from, std::greater());
    std::copy_n(first, std::min<size_t>(count, all.rend() - first), std::back_inserter(next));
  }
  Page page{.heads = reader.changes_at(next), .reached = ascending ? indexed_->through : 0};
  if (!next.empty()) page.reached = page.heads.empty() ? next.back() : page.heads.back().sequence;
  page.is_last = page.reached == (ascending ? reader.state().update_seq : 0);
  return page;
}

void ChangeSource::plan(const DocumentReader& reader) {
  const std::vector<std::string_view> ids(ids_->begin(), ids_->end());
  std::vector<Planned> plan;
  for (size_t start = 0; start < ids.size(); start += ids_per_look_up) {
    const auto heads =
        reader.heads(std::span(ids).subspan(start, std::min(ids_per_look_up, ids.size() - start)));
    for (size_t i = 0; i < heads.size(); ++i) {
      if (heads[i]) plan.push_back({heads[i]->sequence, ids[start + i]});
    }
  }
  std::sort(plan.begin(), plan.end(),
            [&](const Planned& a, const Planned& b) { return precedes(a.sequence, b.sequence); });
  plan_ = std::move(plan);
  planned_at_ = reader.state().update_seq;
}

ChangeSource::Page ChangeSource::read_planned(const DocumentReader& reader, Sequence from,
                                              size_t count) const {
  auto next = std::partition_point(plan_.begin(), plan_.end(),
                                   [&](const Planned& planned) { return !precedes(from, planned.sequence); });
  std::vector<std::string_view> ids;
  for (; next != plan_.end() && ids.size() < count; ++next) ids.push_back(next->id);

  Page page;
  for (std::optional<DocumentHead>& head : reader.heads(ids)) {
    // One that has changed since the plan was made comes later, in its new place.
    if (head && head->sequence <= planned_at_) page.heads.push_back(std::move(*head));
  }
  if (next != plan_.end()) {
    page.reached = std::prev(next)->sequence;
  } else if (direction_ == Direction::ascending) {
    page.reached = planned_at_;
    page.is_last = planned_at_ == reader.state().update_seq;
  } else {
    page.is_last = true;
  }
  return page;
}

}  // namespace coppice
