#pragma once

#include "cluster/table.hpp"
#include "cluster/transactions.hpp"

namespace coppice::mongodb {

/// A Store in one collection. A snapshot is only a time, so it costs nothing and holds nothing, and it works
/// for as long as MongoDB keeps its history. It must not outlive what it is made from.
class MongoDbStore : public Store {
 public:
  MongoDbStore(const Table& table, Connections& connections, Transactions& transactions)
      : table_(table), connections_(connections), transactions_(transactions) {}

  std::shared_ptr<const Snapshot> snapshot() override;
  void write(const WriteBatch& batch) override;
  bool is_shared() const override { return true; }
  void transact(Attempt attempt) override;

  // MongoDB mends itself, uses the space of erased rows again, and measures only whole collections.
  void recover() override {}
  void reclaim(const KeyRange& /*range*/) override {}
  uint64_t disk_size(const KeyRange& /*range*/) override { return 0; }

  /// See Cluster::read_latest.
  void read_latest(std::span<const std::string> keys,
                   FunctionRef<void(size_t index, std::string_view value)> visit);

 private:
  const Table& table_;
  Connections& connections_;
  Transactions& transactions_;
};

}  // namespace coppice::mongodb
