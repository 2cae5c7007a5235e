#include "replicator/protocol/pipeline.hpp"

#include <algorithm>
#include <utility>

namespace coppice::replication {
namespace {

// A 413 may be one huge document's doing, which is no reason to send the rest in crumbs.
constexpr uint64_t smallest_store_bytes = uint64_t{64} << 10;

uint64_t count_revisions(const std::vector<Revisions>& changes) {
  uint64_t count = 0;
  for (const Revisions& change : changes) count += change.revs.size();
  return count;
}

template <class Item>
std::pair<std::vector<Item>, std::vector<Item>> halves(const std::vector<Item>& items) {
  const auto middle = items.begin() + static_cast<ptrdiff_t>(items.size() / 2);
  return {{items.begin(), middle}, {middle, items.end()}};
}

/// There must be at least two revisions.
std::pair<std::vector<Revisions>, std::vector<Revisions>> halve_changes(
    const std::vector<Revisions>& changes) {
  if (changes.size() > 1) return halves(changes);
  std::pair both(changes, changes);
  std::tie(both.first[0].revs, both.second[0].revs) = halves(changes[0].revs);
  return both;
}

bool is_for_bases(const Request& request) {
  const auto* fetch = std::get_if<Fetch>(&request);
  const auto* store = std::get_if<StoreParcels>(&request);
  return (fetch && fetch->bases) || (store && store->bases);
}

}  // namespace

Pipeline::Pipeline(const Tuning& tuning, Tally& tally, Json since, std::string source_epoch)
    : tuning_(tuning),
      tally_(tally),
      through_seq_(std::move(since)),
      source_epoch_(std::move(source_epoch)),
      store_bytes_(tuning.batch_bytes),
      fetch_documents_(tuning.batch_documents) {}

bool Pipeline::wants_page() const {
  if (holding_back_) return batches_.empty();
  return batches_.size() < tuning_.window_batches && held_bytes_ < tuning_.window_bytes;
}

void Pipeline::add_page(ChangesPage page) {
  const uint64_t batch = ++pages_;
  batches_[batch].last_seq = std::move(page.last_seq);
  holding_back_ = page.holds_back_next;
  tally_.echoes += page.echoes;
  tally_.counters.missing_checked += page.echoes + page.carried.size() + count_revisions(page.listed);
  if (!page.listed.empty()) queue(batch, Diff{std::move(page.listed)});
  queue_stores(batch, {.parcels = std::move(page.carried), .unchecked = true});
  pass_finished_batches();
}

void Pipeline::add_missing_bases(std::vector<Revisions> bases) {
  if (bases.empty()) return;
  batches_[++pages_].last_seq = through_seq_;
  queue_base_fetches(pages_, std::move(bases));
}

std::optional<Step> Pipeline::take_step() {
  if (in_flight_ >= tuning_.parallel_requests) return std::nullopt;
  // Storing frees memory, so it goes first and is never held back.
  auto& waiting = stores_.empty() ? reads_ : stores_;
  if (waiting.empty() || (stores_.empty() && held_bytes_ >= tuning_.window_bytes)) return std::nullopt;
  ++in_flight_;
  return std::move(waiting.extract(waiting.begin()).mapped());
}

void Pipeline::complete(const Step& step, Outcome outcome) {
  if (is_for_bases(*step.request)) {
    if (auto* bases = std::get_if<Fetched>(&outcome)) on_bases_fetched(step.batch, std::move(*bases));
  } else if (auto* missing = std::get_if<Missing>(&outcome)) {
    on_missing(step.batch, std::move(*missing));
  } else if (auto* fetched = std::get_if<Fetched>(&outcome)) {
    on_fetched(step, std::move(*fetched));
  } else {
    on_stored(step, std::get<Stored>(std::move(outcome)));
  }
  close(step);
}

void Pipeline::repeat(Step step) {
  --in_flight_;
  enqueue(std::move(step));
}

bool Pipeline::work_around(const Step& step, const Failure& failure) {
  if (failure.kind != FailureKind::too_large && failure.kind != FailureKind::rejected &&
      failure.kind != FailureKind::missing_stub) {
    return false;
  }
  bool replaced = false;
  if (is_for_bases(*step.request)) {
    narrow_bases(step.batch, *step.request);
    replaced = true;
  } else if (const auto* store = std::get_if<StoreParcels>(step.request.get())) {
    replaced = narrow_store(step.batch, *store, failure);
  } else if (const auto* fetch = std::get_if<Fetch>(step.request.get())) {
    replaced = narrow_fetch(step.batch, *fetch, failure);
  } else {
    replaced = narrow_diff(step.batch, std::get<Diff>(*step.request), failure);
  }
  if (replaced) close(step);
  return replaced;
}

void Pipeline::on_missing(uint64_t batch, Missing missing) {
  tally_.counters.missing_found += count_revisions(missing.changes);
  queue_fetches(batch, std::move(missing.changes));
}

void Pipeline::on_fetched(const Step& step, Fetched fetched) {
  const auto& fetch = std::get<Fetch>(*step.request);
  tally_.counters.docs_read += fetched.parcels.size();
  if (!fetch.alone) {
    tally_.counters.bulk_get_attempts += fetched.parcels.size() + count_revisions(fetched.separate);
    tally_.counters.bulk_get_docs += fetched.parcels.size();
  }
  if (fetch.alone && fetch.changes[0].possible_ancestors.empty()) refuse_stubs(fetched.parcels);
  for (Refusal& refusal : fetched.refusals) refuse(std::move(refusal));
  for (Revisions& change : fetched.separate) queue_alone(step.batch, std::move(change));
  if (!fetched.remaining.empty()) queue(step.batch, Fetch{std::move(fetched.remaining), fetch.alone});
  queue_stores(step.batch, {.parcels = std::move(fetched.parcels)});
}

// These were asked for in full, so asking again would never end.
void Pipeline::refuse_stubs(std::vector<Parcel>& parcels) {
  std::erase_if(parcels, [&](const Parcel& parcel) {
    if (!parcel.has_stubs()) return false;
    refuse({parcel.document.id,
            parcel.document.rev(),
            {"missing_stub", "The source did not send an attachment."}});
    return true;
  });
}

void Pipeline::on_bases_fetched(uint64_t batch, Fetched fetched) {
  queue_base_fetches(batch, std::move(fetched.remaining));
  queue_stores(batch, {.parcels = std::move(fetched.parcels), .bases = true});
}

void Pipeline::on_stored(const Step& step, Stored stored) {
  const auto& store = std::get<StoreParcels>(*step.request);
  const auto sent_less = [&](uint64_t some) { return std::max(store.parcels.size(), some) - some; };
  const uint64_t held = store.unchecked ? stored.already_held : 0;
  if (store.unchecked) {
    tally_.counters.missing_found += sent_less(held);
    tally_.counters.docs_read += sent_less(held + stored.gaps.size());
  }
  tally_.counters.docs_written += sent_less(held + stored.gaps.size() + stored.refusals.size());
  for (Refusal& refusal : stored.refusals) refuse(std::move(refusal));
  queue_fetches(step.batch, std::move(stored.gaps));
  queue_base_fetches(step.batch, std::move(stored.missing_bases));
}

bool Pipeline::narrow_store(uint64_t batch, const StoreParcels& store, const Failure& failure) {
  if (failure.kind == FailureKind::missing_stub && refetch_stubs(batch, store)) return true;
  if (store.parcels.size() == 1) {
    const Document& document = store.parcels[0].document;
    refuse({document.id, document.rev(), failure.error});
    return true;
  }
  if (failure.kind == FailureKind::too_large) {
    store_bytes_ = std::min(store_bytes_, std::max(store_bytes_ / 2, smallest_store_bytes));
  }
  auto [first, second] = halves(store.parcels);
  queue_stores(batch, {.parcels = std::move(first), .unchecked = store.unchecked});
  queue_stores(batch, {.parcels = std::move(second), .unchecked = store.unchecked});
  return true;
}

bool Pipeline::refetch_stubs(uint64_t batch, const StoreParcels& store) {
  StoreParcels whole{.unchecked = store.unchecked};
  for (const Parcel& parcel : store.parcels) {
    if (parcel.has_stubs()) {
      queue_alone(batch, {.id = parcel.document.id, .revs = {parcel.document.rev()}});
    } else {
      whole.parcels.push_back(parcel);
    }
  }
  if (whole.parcels.size() == store.parcels.size()) return false;
  queue_stores(batch, std::move(whole));
  return true;
}

bool Pipeline::narrow_fetch(uint64_t batch, const Fetch& fetch, const Failure& failure) {
  if (count_revisions(fetch.changes) == 1) {
    const Revisions& change = fetch.changes[0];
    if (fetch.alone) {
      refuse({change.id, change.revs[0], failure.error});
    } else {
      queue_alone(batch, change);
    }
    return true;
  }
  auto [first, second] = halve_changes(fetch.changes);
  if (failure.kind == FailureKind::too_large && !fetch.alone) {
    fetch_documents_ = std::min(fetch_documents_, second.size());
  }
  queue(batch, Fetch{std::move(first), fetch.alone});
  queue(batch, Fetch{std::move(second), fetch.alone});
  return true;
}

// A base that cannot be carried is left out: its conflict stands, and nothing is lost.
void Pipeline::narrow_bases(uint64_t batch, const Request& request) {
  if (const auto* fetch = std::get_if<Fetch>(&request); fetch && count_revisions(fetch->changes) > 1) {
    auto [first, second] = halve_changes(fetch->changes);
    queue_base_fetches(batch, std::move(first));
    queue_base_fetches(batch, std::move(second));
  } else if (const auto* store = std::get_if<StoreParcels>(&request); store && store->parcels.size() > 1) {
    auto [first, second] = halves(store->parcels);
    queue_stores(batch, {.parcels = std::move(first), .bases = true});
    queue_stores(batch, {.parcels = std::move(second), .bases = true});
  }
}

bool Pipeline::narrow_diff(uint64_t batch, const Diff& diff, const Failure& failure) {
  if (count_revisions(diff.changes) == 1) {
    refuse({diff.changes[0].id, diff.changes[0].revs[0], failure.error});
    return true;
  }
  auto [first, second] = halve_changes(diff.changes);
  queue(batch, Diff{std::move(first)});
  queue(batch, Diff{std::move(second)});
  return true;
}

void Pipeline::queue_stores(uint64_t batch, StoreParcels all) {
  std::vector<Parcel> group;
  uint64_t group_weight = 0;
  const auto flush = [&] {
    if (group.empty()) return;
    queue(batch, StoreParcels{std::exchange(group, {}), all.unchecked, source_epoch_, all.bases},
          std::exchange(group_weight, 0));
  };
  for (Parcel& parcel : all.parcels) {
    const uint64_t weight = parcel.weight();
    const bool alone = parcel.travels_alone();
    // A document's leaves stay in one commit unless that would double the request.
    const bool continues = !group.empty() && group.back().document.id == parcel.document.id;
    if (alone || group_weight + weight > store_bytes_ * (continues ? 2 : 1)) flush();
    group.push_back(std::move(parcel));
    group_weight += weight;
    if (alone) flush();
  }
  flush();
}

void Pipeline::queue_fetches(uint64_t batch, std::vector<Revisions> changes) {
  Fetch fetch;
  for (Revisions& change : changes) {
    fetch.changes.push_back(std::move(change));
    if (fetch.changes.size() >= fetch_documents_) queue(batch, std::exchange(fetch, {}));
  }
  if (!fetch.changes.empty()) queue(batch, std::move(fetch));
}

void Pipeline::queue_base_fetches(uint64_t batch, std::vector<Revisions> bases) {
  Fetch fetch{.bases = true};
  for (Revisions& base : bases) {
    fetch.changes.push_back(std::move(base));
    if (fetch.changes.size() >= fetch_documents_) queue(batch, std::exchange(fetch, {.bases = true}));
  }
  if (!fetch.changes.empty()) queue(batch, std::move(fetch));
}

void Pipeline::queue_alone(uint64_t batch, Revisions change) {
  Fetch fetch{.alone = true};
  fetch.changes.push_back(std::move(change));
  queue(batch, std::move(fetch));
}

void Pipeline::queue(uint64_t batch, Request request, uint64_t weight) {
  ++batches_.at(batch).open_steps;
  held_bytes_ += weight;
  enqueue({std::make_shared<const Request>(std::move(request)), batch, weight});
}

void Pipeline::enqueue(Step step) {
  auto& waiting = std::holds_alternative<StoreParcels>(*step.request) ? stores_ : reads_;
  const uint64_t batch = step.batch;
  // A repeated step goes first, so that its failures add up and a dead peer is noticed soon.
  waiting.emplace_hint(step.failures > 0 ? waiting.lower_bound(batch) : waiting.upper_bound(batch), batch,
                       std::move(step));
}

void Pipeline::refuse(Refusal refusal) {
  ++tally_.counters.doc_write_failures;
  tally_.refusals.push_back(std::move(refusal));
}

void Pipeline::close(const Step& step) {
  --in_flight_;
  held_bytes_ -= step.weight;
  --batches_.at(step.batch).open_steps;
  pass_finished_batches();
}

void Pipeline::pass_finished_batches() {
  while (!batches_.empty() && batches_.begin()->second.open_steps == 0) {
    through_seq_ = std::move(batches_.begin()->second.last_seq);
    batches_.erase(batches_.begin());
  }
}

}  // namespace coppice::replication
