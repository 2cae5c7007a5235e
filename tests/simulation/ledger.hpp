#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/simulation/process.hpp"

namespace coppice::simulation {

/// Each document's leaves, in winning order.
using Leaves = std::map<std::string, std::vector<RevId>>;
Leaves leaves_of(const Database& database);

/// The app that the replicas run, and the record of all that it did. It enters transfers, corrects and
/// deletes them, attaches receipts, and may count its visits under a merge rule. The checks throw Fault.
class Ledger {
 public:
  /// For a new replica, and then at each start.
  void install(const Database& database) const;
  void start(const Database& database) const;

  void edit(Process& process);
  /// After a restore, visits are no longer sure to be counted.
  void note_restore() { may_have_lost_visits_ = true; }

  /// That the views equal a recomputation from the documents, and total zero.
  void check_views(const Database& database) const;
  /// That every leaf is an edit that was made, with its own history, body and attachment.
  void check_contents(const Database& database) const;
  /// That the edits with these numbers are there.
  void check_holds(const Database& database, const std::vector<size_t>& edits) const;

 private:
  struct Edit {
    std::string id;
    RevId rev;
    RevId parent;
    std::string body;
    bool deleted = false;
    /// Empty if it has none.
    std::string receipt;
  };

  void write_transfer(Process& process, const Database& database, const std::string& id);
  void count_visit(Process& process, const Database& database);
  void record(Process& process, Edit edit);
  const Edit& find_edit(const std::string& id, const RevId& rev) const;
  void check_leaf(const DocumentReader& reader, const RevTree& tree, const Document& leaf) const;
  void check_visits(const DocumentReader& reader) const;

  World& world_ = World::current();
  /// Compiling JavaScript for each process would take most of a story's time.
  const bool uses_javascript_ = world_.one_in(10);
  const bool counts_visits_ = world_.one_in(4);
  const size_t transfers_ = 2 + world_.below(20);
  std::vector<Edit> edits_;
  int64_t visits_tried_ = 0;
  int64_t visits_acknowledged_ = 0;
  bool may_have_lost_visits_ = false;
};

}  // namespace coppice::simulation
