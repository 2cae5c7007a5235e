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

/// Reads at the latest time that a majority has, as the primary knows it.
class CommittedReader : public RowReader {
 public:
  CommittedReader(const Table& table, Connections& connections)
      : RowReader(table), connections_(connections) {}

 private:
  Bson run(Bson command) const override {
    Bson concern("level", "snapshot");
    if (time_) concern.add("atClusterTime", *time_);
    Bson reply = connections_.run(std::move(command.add("readConcern", concern)), tuning::patience);
    if (!time_) connections_.advance(time_.emplace(reply["cursor"]["atClusterTime"].time()));
    return reply;
  }

  Connections& connections_;
  mutable std::optional<ClusterTime> time_;
};

}  // namespace

std::shared_ptr<const Snapshot> MongoDbStore::snapshot() {
  return std::make_shared<PastReader>(table_, connections_);
}

void MongoDbStore::write(const WriteBatch& batch) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is used before this function returns.
  transact([&](const Snapshot& /*latest*/) -> const WriteBatch& { return batch; });
}

// One that writes nothing commits too, because only then is what it read known to be on a majority.
void MongoDbStore::transact(Attempt attempt) {
  transactions_.run(Transactions::Purpose::write, [&](Transactions::Session& session) {
    RowTransaction transaction(table_, session);
    transaction.write(attempt(transaction));
  });
}

// A primary may have been replaced without knowing. The linearizable read concern would find that out too,
// but nothing hurries the journal for it, so it can take 100 ms.
void MongoDbStore::read_latest(std::span<const std::string> keys,
                               FunctionRef<void(size_t, std::string_view)> visit) {
  if (connections_.has_fixed_primary()) return CommittedReader(table_, connections_).get_many(keys, visit);
  std::vector<std::pair<size_t, std::string>> found;
  transactions_.run(Transactions::Purpose::read_latest, [&](Transactions::Session& session) {
    found.clear();
    RowTransaction(table_, session).get_many(keys, [&](size_t index, std::string_view value) {
      found.emplace_back(index, value);
    });
  });
  for (const auto& [index, value] : found) visit(index, value);
}

}  // namespace coppice::mongodb
