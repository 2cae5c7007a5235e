// The stores of the running process, in place of LevelDB, which tests/disk puts through its own faults.
#include "engine/leveldb_store.hpp"
#include "tests/simulation/process.hpp"

namespace coppice {
namespace {

using simulation::Disk;
using simulation::Process;
using simulation::World;

class TableSnapshot final : public Snapshot {
 public:
  explicit TableSnapshot(Disk::SharedTable table) : table_(std::move(table)) {}

  bool get(std::string_view key, std::string& value) const override {
    const auto found = table_->find(key);
    if (found != table_->end()) value = found->second;
    return found != table_->end();
  }

  void get_many(std::span<const std::string> keys,
                FunctionRef<void(size_t, std::string_view)> visit) const override {
    // Backwards, since no order is promised.
    for (size_t index = keys.size(); index-- > 0;) {
      if (const auto found = table_->find(keys[index]); found != table_->end()) visit(index, found->second);
    }
  }

  void scan(const KeyRange& range, Direction direction,
            FunctionRef<bool(std::string_view, std::string_view)> visit) const override {
    if (range.begin >= range.end) return;
    auto first = table_->lower_bound(range.begin);
    for (auto end = table_->lower_bound(range.end); first != end;) {
      const auto& [key, value] = direction == Direction::ascending ? *first++ : *--end;
      if (!visit(key, value)) return;
    }
  }

 private:
  Disk::SharedTable table_;
};

class TableStore final : public Store {
 public:
  TableStore(Process& process, Disk::SharedTable& table) : process_(process), table_(table) {}

  std::shared_ptr<const Snapshot> snapshot() override { return std::make_shared<TableSnapshot>(table_); }

  void write(const WriteBatch& batch) override {
    process_.pass_crash_point();
    if (&table_ == &process_.disk.indexes && World::current().one_in(4)) process_.disk.older_indexes = table_;
    if (table_.use_count() > 1) table_ = std::make_shared<Disk::Table>(*table_);
    for (size_t index = 0; index < batch.size(); ++index) {
      const WriteBatch::Change change = batch[index];
      if (change.value) {
        table_->insert_or_assign(std::string(change.key), *change.value);
      } else {
        table_->erase(std::string(change.key));
      }
    }
    process_.pass_crash_point();
  }

  void recover() override {}
  void reclaim(const KeyRange& /*range*/) override {}
  uint64_t disk_size(const KeyRange& /*range*/) override { return 0; }

 private:
  Process& process_;
  Disk::SharedTable& table_;
};

}  // namespace

std::unique_ptr<Store> open_leveldb_store(const std::string& /*folder*/, const LevelDbOptions& options) {
  Process& process = *World::current().running();
  return std::make_unique<TableStore>(process,
                                      options.sync_writes ? process.disk.documents : process.disk.indexes);
}

}  // namespace coppice
