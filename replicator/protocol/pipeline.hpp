#pragma once

#include <deque>
#include <map>
#include <memory>

#include "replicator/protocol/messages.hpp"

namespace coppice::replication {

/// A request that waits or is in flight.
struct Step {
  std::shared_ptr<const Request> request;
  /// The page of changes that it works for, counted from 1, or 0 if it belongs to none.
  uint64_t batch = 0;
  /// The bytes of documents that it holds.
  uint64_t weight = 0;
  unsigned failures = 0;
};

/// What the pipeline has to tell.
struct Tally {
  Counters counters;
  uint64_t echoes = 0;
  /// Since the machine last took them.
  std::vector<Refusal> refusals;
};

/// Takes pages of changes through Diff, Fetch and Store, several at a time and in any order, and knows how
/// far the source's feed is wholly on the target.
class Pipeline {
 public:
  /// Both references must outlive it.
  Pipeline(const Tuning& tuning, Tally& tally, Json since, std::string source_epoch);

  bool wants_page() const;
  void add_page(ChangesPage page);
  /// Before the first page: asks the source for bases that the target lacked when it was opened.
  void add_missing_bases(std::vector<Revisions> bases);

  /// The next step that the limits allow. It must come back through one of the three functions below.
  std::optional<Step> take_step();
  void complete(const Step& step, Outcome outcome);
  void repeat(Step step);
  /// Replaces a step that failed because of what was in it. False if the failure is of another sort.
  bool work_around(const Step& step, const Failure& failure);

  bool is_empty() const { return batches_.empty(); }
  /// The end of the last page that, like all before it, is finished.
  const Json& through_seq() const { return through_seq_; }

 private:
  struct Batch {
    Json last_seq;
    size_t open_steps = 0;
  };

  void on_missing(uint64_t batch, Missing missing);
  void on_fetched(const Step& step, Fetched fetched);
  void refuse_stubs(std::vector<Parcel>& parcels);
  void on_bases_fetched(uint64_t batch, Fetched fetched);
  void on_stored(const Step& step, Stored stored);
  bool narrow_store(uint64_t batch, const StoreParcels& store, const Failure& failure);
  bool refetch_stubs(uint64_t batch, const StoreParcels& store);
  bool narrow_fetch(uint64_t batch, const Fetch& fetch, const Failure& failure);
  void narrow_bases(uint64_t batch, const Request& request);
  bool narrow_diff(uint64_t batch, const Diff& diff, const Failure& failure);

  void queue_stores(uint64_t batch, StoreParcels all);
  void queue_fetches(uint64_t batch, std::vector<Revisions> changes);
  void queue_base_fetches(uint64_t batch, std::vector<Revisions> bases);
  void queue_alone(uint64_t batch, Revisions change);
  void queue(uint64_t batch, Request request, uint64_t weight = 0);
  void enqueue(Step step);
  void refuse(Refusal refusal);
  void close(const Step& step);
  void pass_finished_batches();

  const Tuning& tuning_;
  Tally& tally_;
  Json through_seq_;
  std::string source_epoch_;

  std::map<uint64_t, Batch> batches_;
  uint64_t pages_ = 0;
  bool holding_back_ = false;
  // By batch, so that the oldest finishes first and the checkpoint can move.
  std::multimap<uint64_t, Step> stores_;
  std::multimap<uint64_t, Step> reads_;
  size_t in_flight_ = 0;
  uint64_t held_bytes_ = 0;
  // These shrink to what the peers turn out to allow.
  uint64_t store_bytes_;
  size_t fetch_documents_;
};

}  // namespace coppice::replication
