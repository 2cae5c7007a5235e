#include "replicator/custody/peer_record.hpp"

#include <algorithm>

#include "database/changes.hpp"
#include "replicator/local/arrivals.hpp"
#include "support/json_writer.hpp"
#include "support/shared_by_key.hpp"

namespace coppice::replication {
namespace {

constexpr std::string_view note_prefix = "peer/";
// A commit that other writers wait behind.
constexpr size_t documents_per_removal = 1000;

SharedByKey<PeerRecord>& open_records() {
  static SharedByKey<PeerRecord> records;
  return records;
}

template <class Ids>
std::vector<DocumentHead> known_heads(const DocumentReader& reader, const Ids& ids) {
  std::vector<DocumentHead> heads;
  for (auto& head : reader.heads(std::vector<std::string_view>(ids.begin(), ids.end()))) {
    if (head) heads.push_back(std::move(*head));
  }
  return heads;
}

}  // namespace

void Eviction::write_json(JsonWriter& writer) const {
  writer.begin_object().field("evicted", evicted).field("kept", kept).end_object();
}

std::shared_ptr<PeerRecord> PeerRecord::open(const Database& database, const Address& peer) {
  const std::string note_name = concat(note_prefix, peer_id(peer));
  const std::string key = epoch_of(database) + note_name;
  std::shared_ptr<PeerRecord> record = open_records().find_or_make(key, database, note_name, key);
  std::call_once(record->loaded_, [&] { record->load(); });
  return record;
}

PeerRecord::PeerRecord(Database database, std::string note_name, std::string key)
    : database_(std::move(database)), note_name_(std::move(note_name)), key_(std::move(key)) {}

PeerRecord::~PeerRecord() { open_records().forget_if_gone(key_); }

void PeerRecord::load() {
  saved_ = database_.store().read().note(note_name_);
  if (!saved_) return;
  const JsonView note = JsonView::trusted(*saved_);
  holdings_ = Holdings::from_json(note["holdings"]);
  for (const JsonView id : note["waiting"].elements()) waiting_.insert(id.string());
}

void PeerRecord::save() {
  const std::lock_guard work_lock(work_mutex_);
  NoteChange change{note_name_};
  if (const std::lock_guard lock(mutex_); !holdings_.empty() || !waiting_.empty()) {
    change.value =
        json_object({{"holdings", holdings_}, {"waiting", std::vector(waiting_.begin(), waiting_.end())}})
            .text();
  }
  if (change.value == saved_) return;
  database_.store().write_notes({&change, 1});
  saved_ = std::move(change.value);
}

void PeerRecord::meet(const Opened& peer) {
  if (!peer.streams) return;
  const std::lock_guard lock(mutex_);
  if (!holdings_.instance.empty() && holdings_.instance != peer.instance) holdings_ = {};
  if (holdings_.epoch != peer.epoch) holdings_.pushes.clear();
  holdings_.instance = peer.instance;
  holdings_.epoch = peer.epoch;
}

void PeerRecord::note_restore() {
  const std::lock_guard lock(mutex_);
  holdings_.pulled = Holdings().pulled;
  // Where there are epochs, the pushes that still count have all resumed since.
  if (holdings_.epoch.empty()) holdings_.pushes.clear();
}

void PeerRecord::set_push(std::string_view epoch, Holdings::Push push) {
  const std::lock_guard lock(mutex_);
  if (epoch.empty() || epoch == holdings_.epoch) holdings_.set_push(std::move(push));
}

void PeerRecord::add_pulled(const SequenceRanges& bodies) {
  const std::lock_guard lock(mutex_);
  holdings_.pulled.add(bodies);
}

bool PeerRecord::has_withdrawn() const {
  const std::lock_guard lock(mutex_);
  return !waiting_.empty();
}

void PeerRecord::add_listed(std::span<const Revisions> revisions) {
  std::vector<std::string_view> ids;
  for (const Revisions& document : revisions) ids.emplace_back(document.id);
  const auto heads = database_.store().read().heads(ids);
  const std::lock_guard lock(mutex_);
  for (size_t index = 0; index < heads.size(); ++index) {
    if (!heads[index]) continue;
    const std::vector<RevId>& revs = revisions[index].revs;
    for (const Revision& leaf : heads[index]->leaves) {
      if (std::find(revs.begin(), revs.end(), leaf.id) != revs.end())
        holdings_.pulled.add(leaf.body, leaf.body);
    }
  }
}

uint64_t PeerRecord::withdraw(std::span<const std::string> ids) {
  if (database_.security()->access_rule()) return 0;
  const std::lock_guard work_lock(work_mutex_);
  std::set<std::string> all = waiting_;
  all.insert(ids.begin(), ids.end());
  uint64_t purged = 0;
  std::set<std::string> waiting;
  while (!all.empty()) {
    std::vector<std::string> some;
    while (!all.empty() && some.size() < documents_per_removal)
      some.push_back(all.extract(all.begin()).value());
    purged += purge_held(some);
    some.resize(std::min(some.size(), limits::waiting_withdrawals - waiting.size()));
    waiting.insert(some.begin(), some.end());
  }
  {
    const std::lock_guard lock(mutex_);
    waiting_ = std::move(waiting);
  }
  save();
  return purged;
}

uint64_t PeerRecord::purge_held(std::vector<std::string>& ids) {
  const DocumentReader reader = database_.store().read();
  const std::vector<DocumentHead> heads = known_heads(reader, ids);
  const std::vector<std::string> removed = remove_held(reader, heads);
  ids.clear();
  for (const DocumentHead& head : heads) {
    if (!std::binary_search(removed.begin(), removed.end(), head.id)) ids.push_back(head.id);
  }
  return removed.size();
}

void PeerRecord::reinstate(const ChangesPage& page) {
  const std::lock_guard work_lock(work_mutex_);
  const std::lock_guard lock(mutex_);
  for (const Revisions& listed : page.listed) waiting_.erase(listed.id);
  for (const Parcel& parcel : page.carried) waiting_.erase(parcel.document.id);
}

Eviction PeerRecord::evict(const Selector& selector) {
  if (database_.security()->access_rule())
    throw bad_request("A database with a `document_access` function keeps its documents for its members.");
  Eviction eviction;
  const Sequence end = database_.store().state().update_seq;
  ChangesCursor cursor(database_, {.filter = selector});
  while (cursor.position() < end) {
    const ChangesBatch batch = cursor.next(documents_per_removal);
    std::vector<Sequence> sequences;
    for (const Change& row : batch.rows) {
      if (!row.deleted && !is_design_id(row.id)) sequences.push_back(row.sequence);
    }
    if (sequences.empty()) continue;
    const size_t removed = remove_held(*batch.reader, batch.reader->changes_at(sequences)).size();
    eviction.evicted += removed;
    eviction.kept += sequences.size() - removed;
  }
  save();
  return eviction;
}

std::vector<std::string> PeerRecord::remove_held(const DocumentReader& reader,
                                                 std::span<const DocumentHead> heads) {
  std::unique_lock lock(mutex_);
  const Holdings holdings = holdings_;
  lock.unlock();
  DocumentStore::Removed removed =
      database_.store().remove_unchanged(holdings.whole_documents(database_, reader, heads));
  lock.lock();
  // It has no body, and would otherwise split a run.
  if (removed.sequence != 0) holdings_.pulled.add(removed.sequence, removed.sequence);
  return std::move(removed.ids);
}

}  // namespace coppice::replication
