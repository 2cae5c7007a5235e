#pragma once

#include <map>
#include <vector>

#include "replicator/status.hpp"

namespace coppice::replication {

/// The revisions that a replication has passed over and not delivered since. It is saved inside the
/// checkpoint, so no checkpoint passes a refusal without a record of it. Past the list's limits it remembers
/// only where in the feed the rest begin.
class RefusedList {
 public:
  static RefusedList of(JsonView checkpoint);
  /// Adds what the other side's copy of the checkpoint lists. A row too many costs only a comparison.
  void merge(const RefusedList& other);

  /// `finished_seq` is a place in the feed before the revision. It is missing for the beginning.
  void add(Refusal refusal, const Json& finished_seq);
  /// For a document that the feed offers again.
  void forget(const std::string& id);

  /// The rows stay until `end_retry`, which removes those that were not refused again.
  void begin_retry();
  void end_retry(std::string rights);
  /// Forgets those that are not listed, and gives the place from which the feed must be read again.
  Json take_unlisted();

  /// The target's Opened::rights when it gave these verdicts.
  const std::string& rights() const { return rights_; }
  void set_rights(std::string rights);

  uint64_t size() const { return rows_.size() + unlisted_; }
  bool empty() const { return size() == 0; }
  bool lists(const std::string& id, const RevId& rev) const { return rows_.contains({id, rev}); }
  /// In the order of their ids.
  std::vector<Refusal> rows() const;
  uint64_t unlisted() const { return unlisted_; }
  const Json& unlisted_since() const { return unlisted_since_; }
  /// Grows with each change that is worth saving.
  uint64_t version() const { return version_; }

  /// As members of a checkpoint that is being written.
  void write_members(JsonWriter& writer) const;

 private:
  struct Row {
    Error error;
    bool is_on_trial = false;
  };
  using Rows = std::map<std::pair<std::string, RevId>, Row>;

  void put(Refusal refusal);
  Rows::iterator erase(Rows::iterator row);

  Rows rows_;
  size_t bytes_ = 0;
  uint64_t unlisted_ = 0;
  Json unlisted_since_;
  std::string rights_;
  uint64_t version_ = 0;
};

}  // namespace coppice::replication
