#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>

#include "replicator/protocol/contents_in_transit.hpp"
#include "replicator/protocol/handshake.hpp"
#include "replicator/protocol/link_share.hpp"

namespace coppice::replication {

/// What the pipeline has to tell.
struct Tally {
  Counters counters;
  uint64_t echoes = 0;
  /// Since the machine last took them.
  std::vector<Refusal> refusals;
};

/// Takes pages of changes through Diff, Fetch and Store, several at a time and in any order, and knows how
/// far the source's feed is wholly on the target. Large attachments have a lane of their own, so they hold
/// back the checkpoint and their own document's tombstones, but no other document.
class Pipeline {
 public:
  /// Both references must outlive it.
  Pipeline(const Plan& plan, Tally& tally, Json since, std::string source_epoch, RefusedList refused);

  /// For the streamed form: attachments are offered by hash before they are sent.
  void use_claims() { by_hash_ = true; }

  bool wants_page() const;
  void add_page(ChangesPage page);
  /// Before the first page: asks the source for bases that the target lacked when it was opened.
  void add_missing_bases(std::vector<Revisions> bases);
  /// Likewise: offers the listed refusals again, to a target that now has these Opened::rights.
  void retry_refused(std::string rights);

  /// The next step that the limits allow. It must come back through one of the three functions below.
  std::optional<Step> take_step();
  std::optional<Step> take_heavy_step();
  void complete(const Step& step, Outcome outcome);
  void repeat(Step step);
  /// Replaces a step that failed because of what was in it. False if the failure is of another sort.
  bool work_around(const Step& step, const Failure& failure);

  /// Makes requests like this one, which was cut off, smaller. False if it cannot be divided.
  bool shrink(const Step& step);

  bool is_empty() const { return batches_.empty(); }
  bool has_only_heavy_work() const { return !batches_.empty() && busy_batches_ == 0; }
  /// The end of the last page that, like all before it, is finished.
  const Json& through_seq() const { return through_seq_; }
  /// Every revision up to there that is not on the target, and perhaps some later ones.
  const RefusedList& refused() const { return refused_; }

 private:
  struct Batch {
    Json last_seq;
    size_t open_steps = 0;
    /// Those among them that are not heavy.
    size_t light_steps = 0;
    UnmatchedDeletions deletions;
    /// Set for the batch that retries refusals.
    std::optional<std::string> retry_rights;
    /// What is to be taken off HeavyDocument::count once no light step is left, since one may be fetching the
    /// same leaf again.
    std::vector<std::string> ended_heavy;
  };

  struct HeavyDocument {
    /// Its live leaves in steps that may have to move large attachments.
    size_t count = 0;
    /// These wait until there are none.
    std::vector<Step> tombstones;
  };
  enum class Count { begins, ends, begins_and_ends };

  struct Lane {
    // By batch, so that the oldest finishes first and the checkpoint can move.
    std::multimap<uint64_t, Step> stores;
    std::multimap<uint64_t, Step> reads;
    size_t in_flight = 0;
    uint64_t held_bytes = 0;

    std::optional<Step> take(size_t most_in_flight);
  };

  Lane& lane_of(const Step& step) { return is_heavy(*step.request) ? attachments_ : documents_; }
  LinkShare& share_of(const Request& request) { return shares_[request.index()]; }
  void fit_to_link(Step& step);

  void on_missing(uint64_t batch, Missing missing);
  void on_fetched(const Step& step, Fetched fetched);
  void keep_only_retried(Fetched& fetched) const;
  void refuse_stubs(std::vector<Parcel>& parcels);
  void on_bases_fetched(uint64_t batch, Fetched fetched);
  void on_stored(const Step& step, Stored stored);
  void on_lacking(const Step& step, std::vector<Lack> lacking);
  void park(const std::string& blob, Step offer);
  void unpark(Step offer);
  bool narrow_store(uint64_t batch, const StoreParcels& store, const Failure& failure);
  bool refetch_stubs(uint64_t batch, const StoreParcels& store);
  bool narrow_fetch(uint64_t batch, const Fetch& fetch, const Failure& failure);
  void narrow_bases(uint64_t batch, const Request& request);
  bool narrow_diff(uint64_t batch, const Diff& diff, const Failure& failure);

  void count_heavy(uint64_t batch, const std::string& id, Count count);
  void count_heavy(uint64_t batch, const std::vector<Parcel>& parcels, Count count);
  void count_heavy(const Step& step, Count count);
  /// Takes the parcel if it is a tombstone that must wait.
  bool hold_tombstone(uint64_t batch, Parcel& parcel, bool unchecked);
  void release_tombstones(Batch& batch);

  void queue_stores(uint64_t batch, StoreParcels all);
  void queue_fetches(uint64_t batch, std::vector<Revisions> changes);
  void queue_base_fetches(uint64_t batch, std::vector<Revisions> bases);
  void queue_alone(uint64_t batch, Revisions change);
  void queue_cargo(uint64_t batch, Parcel parcel);
  void queue(uint64_t batch, Request request, uint64_t weight = 0);
  void open(const Step& step);
  void enqueue(Step step);
  void refuse(Refusal refusal);
  void close(const Step& step);
  void pass_if_finished(uint64_t batch);

  const Tuning& tuning_;
  Tally& tally_;
  Json through_seq_;
  std::string source_epoch_;
  const SelectsTombstone& selects_tombstone_;
  RefusedList refused_;

  std::map<uint64_t, Batch> batches_;
  uint64_t pages_ = 0;
  bool holding_back_ = false;
  bool by_hash_ = false;
  /// Those that have light steps.
  size_t busy_batches_ = 0;
  Lane documents_;
  Lane attachments_;
  ContentsInTransit in_transit_;
  std::map<std::string, HeavyDocument> heavy_documents_;
  uint64_t parked_bytes_ = 0;
  /// By the type of request.
  std::array<LinkShare, std::variant_size_v<Request>> shares_;
  // These shrink to what the peers turn out to allow.
  uint64_t store_bytes_;
  size_t fetch_documents_;
};

}  // namespace coppice::replication
