#include "replicator/protocol/pipeline.hpp"

#include <algorithm>
#include <utility>

#include "replicator/protocol/cargo.hpp"

namespace coppice::replication {
namespace {

// A step's own memory, beside that of its documents.
constexpr uint64_t step_bytes = 256;
// Longer content waits in a file.
constexpr uint64_t most_content_bytes_in_memory = uint64_t{128} << 10;

uint64_t weight_in_memory(const Parcel& parcel) {
  uint64_t in_files = 0;
  for (const Attachment& attachment : parcel.document.attachments) {
    if (attachment.content && attachment.content->size() > most_content_bytes_in_memory)
      in_files += attachment.content->size();
  }
  return step_bytes + parcel.weight() - in_files / 3 * 4;
}

}  // namespace

Pipeline::Pipeline(const Plan& plan, Tally& tally, Json since, std::string source_epoch, RefusedList refused)
    : tuning_(plan.tuning),
      tally_(tally),
      through_seq_(std::move(since)),
      source_epoch_(std::move(source_epoch)),
      selects_tombstone_(plan.selects_tombstone),
      refused_(std::move(refused)),
      store_bytes_(tuning_.batch_bytes),
      fetch_documents_(tuning_.batch_documents) {}

bool Pipeline::wants_page() const {
  if (holding_back_) return batches_.empty();
  return busy_batches_ < tuning_.window_batches && documents_.held_bytes < tuning_.window_bytes &&
         attachments_.held_bytes + parked_bytes_ < tuning_.waiting_bytes;
}

void Pipeline::add_page(ChangesPage page) {
  const uint64_t batch = ++pages_;
  batches_[batch].last_seq = std::move(page.last_seq);
  holding_back_ = page.holds_back_next;
  tally_.echoes += page.echoes;
  tally_.counters.missing_checked += page.echoes + page.carried.size() + count_revisions(page.listed);
  for (const Revisions& listed : page.listed) refused_.forget(listed.id);
  for (const Parcel& parcel : page.carried) refused_.forget(parcel.document.id);
  parked_bytes_ += batches_[batch].deletions.set_aside(page.carried, selects_tombstone_);
  if (!page.listed.empty()) queue(batch, Diff{std::move(page.listed)});
  queue_stores(batch, {.parcels = std::move(page.carried), .unchecked = true});
  pass_if_finished(batch);
}

void Pipeline::add_missing_bases(std::vector<Revisions> bases) {
  if (bases.empty()) return;
  batches_[++pages_].last_seq = through_seq_;
  queue_base_fetches(pages_, std::move(bases));
}

void Pipeline::retry_refused(std::string rights) {
  batches_[++pages_] = {.last_seq = through_seq_, .retry_rights = std::move(rights)};
  refused_.begin_retry();
  Diff diff;
  for (Refusal& refusal : refused_.rows()) {
    if (diff.changes.empty() || diff.changes.back().id != refusal.id) diff.changes.push_back({refusal.id});
    diff.changes.back().revs.push_back(std::move(refusal.rev));
  }
  tally_.counters.missing_checked += count_revisions(diff.changes);
  if (!diff.changes.empty()) queue(pages_, std::move(diff));
  pass_if_finished(pages_);
}

// Storing frees memory and spooled files, so it goes first.
std::optional<Step> Pipeline::Lane::take(size_t most_in_flight) {
  auto& waiting = stores.empty() ? reads : stores;
  if (waiting.empty() || in_flight >= most_in_flight) return std::nullopt;
  ++in_flight;
  return std::move(waiting.extract(waiting.begin()).mapped());
}

std::optional<Step> Pipeline::take_step() {
  if (documents_.stores.empty() && documents_.held_bytes >= tuning_.window_bytes) return std::nullopt;
  std::optional<Step> step = documents_.take(tuning_.parallel_requests);
  if (step) fit_to_link(*step);
  return step;
}

std::optional<Step> Pipeline::take_heavy_step() { return attachments_.take(tuning_.parallel_requests); }

// The rest stays whole, since the link may be better by its turn.
void Pipeline::fit_to_link(Step& step) {
  const bool stores = std::holds_alternative<StoreParcels>(*step.request);
  const uint64_t limit = share_of(*step.request).limit();
  if (stores && step.weight <= limit) return;
  auto parts = split(*step.request, limit);
  if (!parts) return;
  const uint64_t rest_weight = stores ? std::min(size_of(parts->second), step.weight) : 0;
  queue(step.batch, std::move(parts->second), rest_weight);
  documents_.held_bytes -= rest_weight;
  step.weight -= rest_weight;
  count_heavy(step, Count::ends);
  step.request = std::make_shared<const Request>(std::move(parts->first));
  count_heavy(step, Count::begins);
}

void Pipeline::complete(const Step& step, Outcome outcome) {
  if (!is_heavy(*step.request)) share_of(*step.request).grow();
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
  --lane_of(step).in_flight;
  enqueue(std::move(step));
}

bool Pipeline::shrink(const Step& step) {
  const Request& request = *step.request;
  const auto* store = std::get_if<StoreParcels>(&request);
  if (is_heavy(request) || (store ? store->parcels.size() : size_of(request)) < 2) return false;
  // The leaves of one document may take twice the share, and each cut must leave less than was sent.
  LinkShare& share = share_of(request);
  share.shrink(size_of(request));
  if (!split(request, share.limit())) share.shrink(share.limit());
  return true;
}

void Pipeline::on_missing(uint64_t batch, Missing missing) {
  if (const UnmatchedDeletions& deletions = batches_.at(batch).deletions; deletions.is_asked())
    return queue_stores(batch, {.parcels = deletions.wanted_by(missing)});
  tally_.counters.missing_found += count_revisions(missing.changes);
  queue_fetches(batch, std::move(missing.changes));
}

void Pipeline::on_fetched(const Step& step, Fetched fetched) {
  const auto& fetch = std::get<Fetch>(*step.request);
  const size_t read = fetched.parcels.size() + fetched.incomplete.size();
  if (!fetch.incomplete) tally_.counters.docs_read += read;
  if (!fetch.alone) {
    tally_.counters.bulk_get_attempts += read + count_revisions(fetched.separate);
    tally_.counters.bulk_get_docs += read;
  }
  if (Batch& batch = batches_.at(step.batch); batch.retry_rights) {
    keep_only_retried(fetched);
  } else {
    parked_bytes_ += batch.deletions.set_aside(fetched.parcels, selects_tombstone_);
  }
  if (fetch.alone && fetch.changes[0].possible_ancestors.empty()) refuse_stubs(fetched.parcels);
  for (Parcel& parcel : fetched.incomplete) queue_cargo(step.batch, std::move(parcel));
  for (Refusal& refusal : fetched.refusals) refuse(std::move(refusal));
  for (Revisions& change : fetched.separate) queue_alone(step.batch, std::move(change));
  if (!fetched.remaining.empty())
    queue(step.batch, Fetch{std::move(fetched.remaining), fetch.alone && !fetch.incomplete});
  // This step is over, so it is no reason to part the leaves that it brought.
  size_t* const own_count = fetch.alone ? &heavy_documents_[fetch.changes[0].id].count : nullptr;
  if (own_count) --*own_count;
  queue_stores(step.batch, {.parcels = std::move(fetched.parcels)});
  if (own_count) ++*own_count;
}

// A revision that has replaced a refused one is for the feed to judge, since it may not pass the filter.
void Pipeline::keep_only_retried(Fetched& fetched) const {
  const auto is_later = [&](const Parcel& parcel) {
    return !refused_.lists(parcel.document.id, parcel.document.rev());
  };
  std::erase_if(fetched.parcels, is_later);
  std::erase_if(fetched.incomplete, is_later);
  std::erase_if(fetched.refusals, has_vanished);
}

// These were asked for in full, so asking again would never end.
void Pipeline::refuse_stubs(std::vector<Parcel>& parcels) {
  std::erase_if(parcels, [&](const Parcel& parcel) {
    if (!parcel.has_stubs() || parcel.cargo) return false;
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
  tally_.counters.docs_written +=
      sent_less(held + stored.gaps.size() + stored.refusals.size() + stored.lacking.size());
  on_lacking(step, std::move(stored.lacking));
  if (refused_.rights().empty()) refused_.set_rights(std::move(stored.rights));
  for (Refusal& refusal : stored.refusals) refuse(std::move(refusal));
  queue_fetches(step.batch, std::move(stored.gaps));
  queue_base_fetches(step.batch, std::move(stored.missing_bases));
}

void Pipeline::on_lacking(const Step& step, std::vector<Lack> lacking) {
  if (lacking.empty()) return;
  std::map<std::pair<std::string_view, RevId>, const Parcel*> offered;
  for (const Parcel& parcel : std::get<StoreParcels>(*step.request).parcels)
    offered.try_emplace({parcel.document.id, parcel.document.rev()}, &parcel);
  for (Lack& lack : lacking) {
    const auto found = offered.find({lack.id, lack.rev});
    if (found == offered.end() || !fits(lack.cargo, *found->second)) {
      refuse({lack.id, lack.rev, {"bad_gateway", "The target asks for content that it was not offered."}});
      continue;
    }
    Parcel parcel = *found->second;
    parcel.cargo = std::move(lack.cargo);
    // It waits only once, as the target may refuse the document that it waits for, or hide it.
    const std::string* const shared =
        step.is_second_offer || is_heavy(*step.request) ? nullptr : in_transit_.shared_content(parcel);
    if (!shared) {
      queue_cargo(step.batch, std::move(parcel));
      continue;
    }
    const std::string blob = *shared;
    parcel.cargo.reset();
    const uint64_t weight = weight_in_memory(parcel);
    StoreParcels offer{.parcels = {std::move(parcel)}, .source_epoch = source_epoch_};
    Step again{std::make_shared<const Request>(std::move(offer)), step.batch, weight};
    again.is_second_offer = true;
    park(blob, std::move(again));
  }
}

// It holds back the checkpoint meanwhile, but not the window.
void Pipeline::park(const std::string& blob, Step offer) {
  ++batches_.at(offer.batch).open_steps;
  parked_bytes_ += offer.weight;
  count_heavy(offer, Count::begins);
  if (!in_transit_.wait(blob, offer)) unpark(std::move(offer));
}

void Pipeline::unpark(Step offer) {
  --batches_.at(offer.batch).open_steps;
  parked_bytes_ -= offer.weight;
  count_heavy(offer, Count::ends);
  open(offer);
  enqueue(std::move(offer));
}

void Pipeline::queue_stores(uint64_t batch, StoreParcels all) {
  std::vector<Parcel> group;
  uint64_t group_weight = 0;
  const auto flush = [&] {
    if (group.empty()) return;
    queue(batch, StoreParcels{std::exchange(group, {}), all.unchecked, source_epoch_, all.bases},
          std::exchange(group_weight, 0));
  };
  // A tombstone may come before the leaf that it must wait for, or share its request.
  count_heavy(batch, all.parcels, Count::begins_and_ends);
  for (Parcel& parcel : all.parcels) {
    if (!all.bases && hold_tombstone(batch, parcel, all.unchecked)) continue;
    const bool alone = parcel.travels_alone() || parcel.cargo;
    // Content that a feed carried has been spooled, and nothing else bounds that.
    const uint64_t weight = alone && !all.unchecked ? weight_in_memory(parcel) : parcel.weight();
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
  queue(batch, std::move(fetch), step_bytes);
}

void Pipeline::queue_cargo(uint64_t batch, Parcel parcel) {
  if (is_loaded(parcel)) return queue_stores(batch, {.parcels = {std::move(parcel)}});
  const uint64_t weight = weight_in_memory(parcel);
  Revisions change{.id = parcel.document.id, .revs = {parcel.document.rev()}};
  queue(batch, Fetch{.changes = {std::move(change)}, .alone = true, .incomplete = std::move(parcel)}, weight);
}

void Pipeline::queue(uint64_t batch, Request request, uint64_t weight) {
  if (auto* fetch = std::get_if<Fetch>(&request)) fetch->by_hash = by_hash_ && !fetch->alone && !fetch->bases;
  Step step{std::make_shared<const Request>(std::move(request)), batch, weight};
  open(step);
  enqueue(std::move(step));
}

void Pipeline::open(const Step& step) {
  Batch& batch = batches_.at(step.batch);
  ++batch.open_steps;
  if (!is_heavy(*step.request) && batch.light_steps++ == 0) ++busy_batches_;
  lane_of(step).held_bytes += step.weight;
  if (const Parcel* parcel = cargo_parcel(*step.request)) in_transit_.hold(*parcel);
  count_heavy(step, Count::begins);
}

void Pipeline::enqueue(Step step) {
  Lane& lane = lane_of(step);
  auto& waiting = std::holds_alternative<StoreParcels>(*step.request) ? lane.stores : lane.reads;
  const uint64_t batch = step.batch;
  // A repeated step goes first, so that its failures add up and a dead peer is noticed soon.
  waiting.emplace_hint(
      step.failures + step.cuts > 0 ? waiting.lower_bound(batch) : waiting.upper_bound(batch), batch,
      std::move(step));
}

void Pipeline::refuse(Refusal refusal) {
  ++tally_.counters.doc_write_failures;
  refused_.add(refusal, through_seq_);
  tally_.refusals.push_back(std::move(refusal));
}

void Pipeline::close(const Step& step) {
  Lane& lane = lane_of(step);
  --lane.in_flight;
  lane.held_bytes -= step.weight;
  if (const Parcel* parcel = cargo_parcel(*step.request)) {
    for (Step& offer : in_transit_.release(*parcel)) unpark(std::move(offer));
  }
  Batch& batch = batches_.at(step.batch);
  --batch.open_steps;
  if (!is_heavy(*step.request) && --batch.light_steps == 0) --busy_batches_;
  count_heavy(step, Count::ends);
  if (batch.light_steps == 0) release_tombstones(batch);
  pass_if_finished(step.batch);
}

// Any number of batches may finish behind one that has not, so each leaves its end to the one before it. Only
// one with deletions to ask about stays, until it is the first.
void Pipeline::pass_if_finished(uint64_t batch) {
  for (auto next = batches_.find(batch); next != batches_.end() && next->second.open_steps == 0;) {
    Batch& finished = next->second;
    const bool is_first = next == batches_.begin();
    if (finished.deletions.has_question()) {
      if (is_first) queue(next->first, finished.deletions.take_question());
      return;
    }
    if (finished.retry_rights) refused_.end_retry(std::move(*finished.retry_rights));
    parked_bytes_ -= finished.deletions.weight();
    (is_first ? through_seq_ : std::prev(next)->second.last_seq) = std::move(finished.last_seq);
    next = batches_.erase(next);
  }
}

}  // namespace coppice::replication
