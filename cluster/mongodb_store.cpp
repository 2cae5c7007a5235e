#include "cluster/mongodb_store.hpp"

#include "cluster/row_transaction.hpp"
#include "cluster/tuning.hpp"

namespace coppice::mongodb {
namespace {

class PastReader : public RowReader {
 public:
  PastReader(const Table& table, Connections& connections) : RowReader(table), connections_(connections) {}

 private:
  Bson run(Bson command) const override {
    command.add("readConcern", Bson("level", "snapshot").add("atClusterTime", time_));
    return connections_.run(std::move(command), tuning::long_patience);
  }

  Connections& connections_;
  const ClusterTime time_ = connections_.now();
};

/// No weaker read will do. A snapshot through mongos is as old as the last that this mongos has heard, and a
/// majority read may come from a primary that has been replaced.
class LatestReader : public RowReader {
 public:
  LatestReader(const Table& table, Connections& connections) : RowReader(table), connections_(connections) {}

 private:
  Bson run(Bson command) const override {
    command.add("readConcern", Bson("level", "linearizable"));
    Bson reply = connections_.run(std::move(command), tuning::patience);
    connections_.advance(reply["operationTime"].time());
    return reply;
  }

  Connections& connections_;
};

}  // namespace

std::shared_ptr<const Snapshot> MongoDbStore::snapshot() {
  return std::make_shared<PastReader>(table_, connections_);
}

void MongoDbStore::write(const WriteBatch& batch) {
  transact([&](const Snapshot& /*latest*/) -> const WriteBatch& { return batch; });
}

// One that writes nothing commits too, because only then is what it read known to be on a majority.
void MongoDbStore::transact(Attempt attempt) {
  transactions_.run([&](Transactions::Session& session) {
    RowTransaction transaction(table_, session);
    transaction.write(attempt(transaction));
  });
}

void MongoDbStore::read_latest(std::span<const std::string> keys,
                               FunctionRef<void(size_t, std::string_view)> visit) {
  // A row and its pieces agree only within a snapshot.
  std::vector<size_t> large;
  LatestReader(table_, connections_).get_entries(keys, [&](size_t index, const Entry& entry) {
    entry.bytes ? visit(index, *entry.bytes) : large.push_back(index);
  });
  for (const size_t index : large) {
    if (std::string value; snapshot()->get(keys[index], value)) visit(index, value);
  }
}

}  // namespace coppice::mongodb
