// How a Pipeline replaces a step that failed because of what was in it.
#include <algorithm>
#include <utility>

#include "replicator/protocol/pipeline.hpp"

namespace coppice::replication {
namespace {

// A 413 may be one huge document's doing, which is no reason to send the rest in crumbs.
constexpr uint64_t smallest_store_bytes = uint64_t{64} << 10;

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

}  // namespace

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
    if (parcel.has_stubs() || parcel.cargo) {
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
    if (fetch.alone && !fetch.incomplete) {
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

}  // namespace coppice::replication
