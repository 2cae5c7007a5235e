#include "engine/leveldb_remains.hpp"

#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "engine/leveldb_log.hpp"
#include "engine/leveldb_store.hpp"
#include "engine/unmapped_files.hpp"
#include "support/bytes.hpp"

namespace coppice {
namespace {

constexpr size_t batch_bytes = size_t{4} << 20;
/// A key in a table ends with this much: its version, which is its sequence times 256, plus 1 unless it
/// erases.
constexpr size_t version_bytes = 8;
constexpr uint64_t has_value = 1;

/// Keeps the newest version of each key, as a varint before its value.
class Sorter {
 public:
  explicit Sorter(Store& store) : store_(store) {}

  void add(std::string_view key, uint64_t version, std::string_view value) {
    std::string& entry = waiting_[std::string(key)];
    if (!entry.empty() && version_of(entry) > version) return;
    entry.clear();
    put_varint(entry, version);
    entry += value;
    waiting_bytes_ += key.size() + entry.size();
    if (waiting_bytes_ >= batch_bytes) flush();
  }

  void flush() {
    std::vector<std::string> keys;
    for (const auto& [key, entry] : waiting_) keys.push_back(key);
    store_.snapshot()->get_many(keys, [&](size_t index, std::string_view stored) {
      if (version_of(stored) > version_of(waiting_.at(keys[index]))) waiting_.erase(keys[index]);
    });
    WriteBatch batch;
    for (const auto& [key, entry] : waiting_) batch.put(key, entry);
    store_.write(batch);
    waiting_.clear();
    waiting_bytes_ = 0;
  }

 private:
  static uint64_t version_of(std::string_view entry) { return ByteReader(entry).varint(); }

  Store& store_;
  std::map<std::string, std::string> waiting_;
  size_t waiting_bytes_ = 0;
};

/// Shows a Sorter's store without the versions and the erased keys.
class SortedSnapshot final : public Snapshot {
 public:
  explicit SortedSnapshot(std::unique_ptr<Store> store)
      : store_(std::move(store)), stored_(store_->snapshot()) {}

  bool get(std::string_view key, std::string& value) const override {
    std::string entry;
    const std::optional<std::string_view> found = stored_->get(key, entry) ? value_of(entry) : std::nullopt;
    if (found) value = *found;
    return found.has_value();
  }

  void get_many(std::span<const std::string> keys,
                FunctionRef<void(size_t, std::string_view)> visit) const override {
    stored_->get_many(keys, [&](size_t index, std::string_view entry) {
      if (const auto value = value_of(entry)) visit(index, *value);
    });
  }

  void scan(const KeyRange& range, Direction direction,
            FunctionRef<bool(std::string_view, std::string_view)> visit) const override {
    stored_->scan(range, direction, [&](std::string_view key, std::string_view entry) {
      const auto value = value_of(entry);
      return !value || visit(key, *value);
    });
  }

 private:
  static std::optional<std::string_view> value_of(std::string_view entry) {
    ByteReader reader(entry);
    return reader.varint() & has_value ? std::optional(reader.rest()) : std::nullopt;
  }

  std::unique_ptr<Store> store_;
  std::shared_ptr<const Snapshot> stored_;
};

// These two say whether the file was sound.

bool read_table(const std::filesystem::directory_entry& entry, Sorter& sorter) {
  // A bad sector in a mapped file would end the process.
  leveldb::RandomAccessFile* opened_file = nullptr;
  if (!unmapped_file_system()->NewRandomAccessFile(entry.path(), &opened_file).ok()) return false;
  const std::unique_ptr<leveldb::RandomAccessFile> file(opened_file);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened_table = nullptr;
  if (!leveldb::Table::Open(options, file.get(), entry.file_size(), &opened_table).ok()) return false;
  const std::unique_ptr<leveldb::Table> table(opened_table);

  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  // It steps over damaged blocks.
  const std::unique_ptr<leveldb::Iterator> cursor(table->NewIterator(reading));
  for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next()) {
    const std::string_view key(cursor->key().data(), cursor->key().size());
    const size_t end = key.size() - version_bytes;
    sorter.add(key.substr(0, end), little_endian(key.substr(end)),
               {cursor->value().data(), cursor->value().size()});
  }
  return cursor->status().ok();
}

bool read_log(const std::filesystem::directory_entry& entry, Sorter& sorter) {
  std::string bytes;
  const bool is_whole = leveldb::ReadFileToString(unmapped_file_system(), entry.path(), &bytes).ok();
  const LogSurvey survey = read_leveldb_log(bytes, [&](std::string_view record) {
    const LoggedBatch batch(record);
    ByteReader reader(batch.changes);
    for (uint64_t sequence = batch.sequence; !reader.empty(); ++sequence) {
      const uint64_t kind = reader.byte();
      const std::string_view key = reader.sized();
      sorter.add(key, sequence << 8 | kind, kind == has_value ? reader.sized() : "");
    }
  });
  return is_whole && !survey.is_damaged;
}

}  // namespace

Remains read_remains(const std::string& folder, const std::string& scratch_folder) {
  std::unique_ptr<Store> store = open_leveldb_store(scratch_folder, {.sync_writes = false});
  Sorter sorter(*store);
  Remains remains;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path kind = entry.path().extension();
    if ((kind == ".ldb" && !read_table(entry, sorter)) || (kind == ".log" && !read_log(entry, sorter)))
      remains.damaged_files.push_back(entry.path().filename());
  }
  sorter.flush();
  std::sort(remains.damaged_files.begin(), remains.damaged_files.end());
  remains.snapshot = std::make_shared<SortedSnapshot>(std::move(store));
  return remains;
}

}  // namespace coppice
