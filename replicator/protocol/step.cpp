#include "replicator/protocol/step.hpp"

#include <utility>

namespace coppice::replication {
namespace {

template <class Question>
std::optional<std::pair<Request, Request>> split_changes(const Question& question, uint64_t size) {
  if (count_revisions(question.changes) <= size) return std::nullopt;
  Question first = question;
  Question rest = question;
  size_t index = 0;
  for (; question.changes[index].revs.size() <= size; ++index) size -= question.changes[index].revs.size();
  first.changes.resize(index + (size > 0 ? 1 : 0));
  rest.changes.erase(rest.changes.begin(), rest.changes.begin() + static_cast<ptrdiff_t>(index));
  if (size > 0) {
    first.changes.back().revs.resize(size);
    std::vector<RevId>& later = rest.changes.front().revs;
    later.erase(later.begin(), later.begin() + static_cast<ptrdiff_t>(size));
  }
  return std::pair<Request, Request>(std::move(first), std::move(rest));
}

std::optional<std::pair<Request, Request>> split_parcels(const StoreParcels& store, uint64_t size) {
  const std::vector<Parcel>& parcels = store.parcels;
  size_t count = 1;
  for (uint64_t weight = parcels.front().weight(); count < parcels.size(); ++count) {
    // A document's leaves stay in one commit unless that would double the request.
    const bool continues = parcels[count - 1].document.id == parcels[count].document.id;
    weight += parcels[count].weight();
    if (weight > size * (continues ? 2 : 1)) break;
  }
  if (count == parcels.size()) return std::nullopt;
  StoreParcels rest = store;
  std::vector<Parcel> all = std::exchange(rest.parcels, {});
  StoreParcels first = rest;
  const auto middle = std::make_move_iterator(all.begin() + static_cast<ptrdiff_t>(count));
  first.parcels.assign(std::make_move_iterator(all.begin()), middle);
  rest.parcels.assign(middle, std::make_move_iterator(all.end()));
  return std::pair<Request, Request>(std::move(first), std::move(rest));
}

}  // namespace

bool is_heavy(const Request& request) {
  if (const auto* fetch = std::get_if<Fetch>(&request)) return fetch->alone;
  const auto* store = std::get_if<StoreParcels>(&request);
  return store && (store->parcels.front().travels_alone() || store->parcels.front().cargo);
}

bool is_for_bases(const Request& request) {
  const auto* fetch = std::get_if<Fetch>(&request);
  const auto* store = std::get_if<StoreParcels>(&request);
  return (fetch && fetch->bases) || (store && store->bases);
}

const Parcel* cargo_parcel(const Request& request) {
  if (const auto* fetch = std::get_if<Fetch>(&request))
    return fetch->incomplete ? &*fetch->incomplete : nullptr;
  const auto* store = std::get_if<StoreParcels>(&request);
  return store && store->parcels.front().cargo ? &store->parcels.front() : nullptr;
}

uint64_t size_of(const Request& request) {
  if (const auto* diff = std::get_if<Diff>(&request)) return count_revisions(diff->changes);
  if (const auto* fetch = std::get_if<Fetch>(&request)) return count_revisions(fetch->changes);
  uint64_t weight = 0;
  for (const Parcel& parcel : std::get<StoreParcels>(request).parcels) weight += parcel.weight();
  return weight;
}

std::optional<std::pair<Request, Request>> split(const Request& request, uint64_t size) {
  if (const auto* diff = std::get_if<Diff>(&request)) return split_changes(*diff, size);
  if (const auto* fetch = std::get_if<Fetch>(&request)) return split_changes(*fetch, size);
  return split_parcels(std::get<StoreParcels>(request), size);
}

uint64_t count_revisions(const std::vector<Revisions>& changes) {
  uint64_t count = 0;
  for (const Revisions& change : changes) count += change.revs.size();
  return count;
}

}  // namespace coppice::replication
