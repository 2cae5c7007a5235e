#include "engine/leveldb_store.hpp"

#include <leveldb/cache.h>
#include <leveldb/db.h>
#include <leveldb/filter_policy.h>
#include <leveldb/helpers/memenv.h>
#include <leveldb/write_batch.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "engine/leveldb_env.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/key_order.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int bloom_bits_per_key = 10;
constexpr size_t min_keys_to_bypass_cache = 256;
/// Fewer go into the write buffer in the time that it takes to wake a thread.
constexpr size_t min_changes_to_overlap_sync = 256;
constexpr size_t table_file_bytes = size_t{8} << 20;
/// A log longer than this is turned into a table on closing, so that opening has little to replay.
constexpr size_t max_log_bytes_at_close = size_t{256} << 10;
/// Heavy writers wait while a piece is reclaimed, so it is only as large as a few write buffers.
constexpr size_t write_buffers_per_piece = 4;
constexpr size_t piece_boundary_bytes = 32;
/// Reopening holds new readers up while the old ones finish, so it is brief and seldom tried.
constexpr auto max_wait_for_readers = std::chrono::milliseconds(100);
constexpr auto pause_between_recoveries = std::chrono::milliseconds(500);

leveldb::Slice slice(std::string_view bytes) { return {bytes.data(), bytes.size()}; }
std::string_view view(const leveldb::Slice& bytes) { return {bytes.data(), bytes.size()}; }

Error disk_full() { return {"insufficient_storage", "The disk is full."}; }

Error damage(std::string_view detail) {
  return corruption(concat("The store is damaged, and `coppice salvage` can copy out the rest. ", detail));
}

Error error_from(const leveldb::Status& status) {
  const std::string text = status.ToString();
  // LevelDB keeps only the text of errno.
  const auto is = [&](int code) { return text.ends_with(std::generic_category().message(code)); };
  // The last two are a table that has gone, and one whose footer points past its end.
  if (status.IsCorruption() || status.IsNotFound() || is(EINVAL)) return damage(text);
  if (is(ENOSPC) || is(EDQUOT) || is(EFBIG)) return disk_full();
  return {"io_error", text};
}

void check(const leveldb::Status& status) {
  if (!status.ok()) throw error_from(status);
}

uint64_t size_between(leveldb::DB& db, std::string_view begin, std::string_view end) {
  const leveldb::Range keys(slice(begin), slice(end));
  uint64_t size = 0;
  db.GetApproximateSizes(&keys, 1, &size);
  return size;
}

class LevelDbSnapshot : public Snapshot {
 public:
  LevelDbSnapshot(std::shared_ptr<leveldb::DB> db, size_t cache_bytes)
      : db_(std::move(db)), cache_bytes_(cache_bytes) {
    options_.verify_checksums = true;
    options_.snapshot = db_->GetSnapshot();
  }
  ~LevelDbSnapshot() override { db_->ReleaseSnapshot(options_.snapshot); }
  LevelDbSnapshot(const LevelDbSnapshot&) = delete;
  LevelDbSnapshot& operator=(const LevelDbSnapshot&) = delete;

  bool get(std::string_view key, std::string& value) const override { return get(options_, key, value); }

  void get_many(std::span<const std::string> keys,
                FunctionRef<void(size_t, std::string_view)> visit) const override {
    // In key order, LevelDB's searches stay in the processor's cache.
    const std::vector<uint32_t> order =
        key_order(keys.size(), [&](size_t at) -> std::string_view { return keys[at]; });
    leveldb::ReadOptions options = options_;
    // Many blocks from a range that the cache cannot hold would only push others out, which is slow too.
    if (keys.size() >= min_keys_to_bypass_cache)
      options.fill_cache = size_between(*db_, keys[order.front()], keys[order.back()]) <= cache_bytes_;
    std::string value;
    for (const uint32_t index : order) {
      if (get(options, keys[index], value)) visit(index, value);
    }
  }

  void scan(const KeyRange& range, Direction direction,
            FunctionRef<bool(std::string_view, std::string_view)> visit) const override {
    if (range.begin >= range.end) return;
    const std::unique_ptr<leveldb::Iterator> cursor(db_->NewIterator(options_));
    const bool ascending = direction == Direction::ascending;
    cursor->Seek(ascending ? range.begin : range.end);
    if (!ascending) cursor->Valid() ? cursor->Prev() : cursor->SeekToLast();
    for (; cursor->Valid(); ascending ? cursor->Next() : cursor->Prev()) {
      const std::string_view key = view(cursor->key());
      if (ascending ? key >= range.end : key < range.begin) break;
      // An iterator steps over a damaged block, to later keys or to older values, and only its status says
      // so.
      check(cursor->status());
      if (!visit(key, view(cursor->value()))) break;
    }
    check(cursor->status());
  }

 private:
  bool get(const leveldb::ReadOptions& options, std::string_view key, std::string& value) const {
    const leveldb::Status status = db_->Get(options, slice(key), &value);
    // LevelDB says the same of a table that has gone, but then names it.
    if (status.IsNotFound() && status.ToString() == "NotFound: ") return false;
    check(status);
    return true;
  }

  std::shared_ptr<leveldb::DB> db_;
  size_t cache_bytes_;
  leveldb::ReadOptions options_;
};

class LevelDbStore : public Store {
 public:
  LevelDbStore(std::string folder, const LevelDbOptions& options)
      : folder_(std::move(folder)),
        options_(options),
        memory_(folder_.empty() ? leveldb::NewMemEnv(leveldb::Env::Default()) : nullptr),
        env_(file_system(), folder_, options),
        cache_(leveldb::NewLRUCache(options.cache_bytes)),
        filter_(leveldb::NewBloomFilterPolicy(bloom_bits_per_key)) {
    if (!memory_) create_folders_durably(folder_);
    open();
    if (reading_env_) refuse_writes(disk_full());
  }

  ~LevelDbStore() override {
    if (db_ && !memory_ && !failure_ && bytes_written_ > max_log_bytes_at_close) compact(*db_, {});
  }
  LevelDbStore(const LevelDbStore&) = delete;
  LevelDbStore& operator=(const LevelDbStore&) = delete;

  std::shared_ptr<const Snapshot> snapshot() override {
    const std::lock_guard lock(db_mutex_);
    if (last_durable_) return last_durable_;
    if (!db_) open();
    return std::make_shared<LevelDbSnapshot>(db_, options_.cache_bytes);
  }

  void write(const WriteBatch& batch) override {
    leveldb::WriteBatch changes;
    for (size_t index = 0; index < batch.size(); ++index) {
      const WriteBatch::Change change = batch[index];
      change.value ? changes.Put(slice(change.key), slice(*change.value)) : changes.Delete(slice(change.key));
    }

    // After a failed append LevelDB goes on accepting writes, and loses them all at the next start.
    const std::lock_guard lock(write_mutex_);
    if (failure_) throw Error(*failure_);
    leveldb::Status status;
    env_.guard().write(batch.size(), batch.byte_size(), [&] { status = apply(changes, batch.size()); });
    bytes_written_ += batch.byte_size();
    if (status.ok()) return;
    refuse_writes(error_from(status));
    throw Error(*failure_);
  }

  void recover() override {
    const std::lock_guard lock(write_mutex_);
    if (!failure_) return;
    if (Clock::now() < next_recovery_) throw Error(*failure_);
    try {
      check_for_room();
      reopen();
      if (reading_env_) throw disk_full();
    } catch (const Error&) {
      next_recovery_ = Clock::now() + pause_between_recoveries;
      throw;
    }
    failure_.reset();
    write_log(LogLevel::warning, concat("Writes to ", folder_, " are accepted again."));
  }

  void reclaim(const KeyRange& range) override {
    const std::lock_guard lock(reclaim_mutex_);
    compact(*db(), {});
    for (KeyRange piece{.end = range.begin}; piece.end < range.end;) {
      piece = first_piece({piece.end, range.end});
      // CompactRange rewrites a file in the lowest level only if one above overlaps it. These erasures, of
      // keys that nobody uses, make a file that spans the piece.
      constexpr std::string_view unused_suffix("\0\xFFreclaim", 9);
      WriteBatch ends;
      ends.erase(concat(piece.begin, unused_suffix));
      ends.erase(concat(piece.end, unused_suffix));
      write(ends);
      compact(*db(), piece);
    }
  }

  uint64_t disk_size(const KeyRange& range) override { return size_between(*db(), range.begin, range.end); }

 private:
  leveldb::Status apply(leveldb::WriteBatch& changes, size_t count) {
    leveldb::WriteOptions options;
    options.sync = options_.sync_writes;
    const auto write = [&, open_db = db()] { return open_db->Write(options, &changes); };
    if (!options.sync || count < min_changes_to_overlap_sync) return write();

    show_readers(snapshot());
    leveldb::Status status = env_.syncer().overlap(write);
    if (status.ok()) show_readers(nullptr);
    return status;
  }

  void show_readers(std::shared_ptr<const Snapshot> last_durable) {
    const std::lock_guard lock(db_mutex_);
    last_durable_.swap(last_durable);
  }

  void refuse_writes(const Error& cause) {
    failure_ = cause;
    write_log(LogLevel::error, concat("Writes to ", folder_, " are refused for now: ", cause.reason()));
  }

  leveldb::Env* file_system() const {
    if (memory_) return memory_.get();
    return options_.file_system != nullptr ? options_.file_system : leveldb::Env::Default();
  }

  /// Also moves the log into a table, which is all that it does for an empty range.
  void compact(leveldb::DB& db, const KeyRange& range) {
    const leveldb::Slice begin(range.begin);
    const leveldb::Slice end(range.end);
    env_.guard().compact([&] { db.CompactRange(&begin, &end); });
  }

  /// Its end is found bit by bit. Keys that no short one separates stay together.
  KeyRange first_piece(const KeyRange& range) {
    const uint64_t most = uint64_t{write_buffers_per_piece} * options_.write_buffer_bytes;
    if (disk_size(range) <= most) return range;
    KeyRange piece{range.begin, std::string(piece_boundary_bytes, '\0')};
    for (char& byte : piece.end) {
      for (int bit = 0x80; bit != 0; bit >>= 1) {
        const char before = std::exchange(byte, static_cast<char>(byte | bit));
        if (disk_size(piece) > most) byte = before;
      }
    }
    if (piece.end <= range.begin) piece.end = KeyRange::with_prefix(piece.end).end;
    return piece.end > range.begin && piece.end < range.end ? piece : range;
  }

  std::shared_ptr<leveldb::DB> db() {
    const std::lock_guard lock(db_mutex_);
    if (!db_) open();
    return db_;
  }

  /// If the disk is too full for that, opens it for reading alone.
  void open() {
    reading_env_.reset();
    try {
      open_on(env_);
    } catch (const Error& error) {
      if (error.name() != disk_full().name() || !has_data_files()) throw;
      reading_env_ = make_reading_env(&env_);
      open_on(*reading_env_);
    }
  }

  void open_on(leveldb::Env& env) {
    leveldb::Options options;
    options.create_if_missing = !has_data_files();
    options.paranoid_checks = true;
    options.env = &env;
    options.write_buffer_size = options_.write_buffer_bytes;
    options.max_file_size = table_file_bytes;
    options.block_cache = cache_.get();
    options.filter_policy = filter_.get();
    options.compression = options_.compress ? leveldb::kSnappyCompression : leveldb::kNoCompression;
    leveldb::DB* opened = nullptr;
    const leveldb::Status status = leveldb::DB::Open(options, folder_, &opened);
    std::shared_ptr<leveldb::DB> owned(opened);
    if (status.IsInvalidArgument()) throw damage("It has lost its list of files. " + status.ToString());
    check(status);
    if (!reading_env_) check(env_.sync_rename());
    db_ = std::move(owned);
  }

  std::vector<std::string> files_ending(std::string_view suffix) {
    std::vector<std::string> names;
    check(env_.GetChildren(folder_, &names));
    std::erase_if(names, [&](const std::string& name) { return !name.ends_with(suffix); });
    return names;
  }

  /// Asked to create a store that has only lost its CURRENT file, LevelDB would delete the data.
  bool has_data_files() { return !files_ending(".log").empty() || !files_ending(".ldb").empty(); }

  /// Reopening holds readers up, and writes the logs out as tables, so first try a file as large.
  void check_for_room() {
    uint64_t needed = max_log_bytes_at_close;
    for (const std::string& log : files_ending(".log")) {
      if (uint64_t size = 0; env_.GetFileSize(concat(folder_, '/', log), &size).ok()) needed += size;
    }
    const std::string path = folder_ + "/room-check";
    check(leveldb::WriteStringToFile(&env_, std::string(needed, '\0'), path));
    check(env_.RemoveFile(path));
  }

  void reopen() {
    const std::lock_guard lock(db_mutex_);
    const Clock::time_point deadline = Clock::now() + max_wait_for_readers;
    while (last_durable_.use_count() > 1 || db_.use_count() > (last_durable_ ? 2 : 1)) {
      if (Clock::now() > deadline) throw Error(*failure_);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    last_durable_.reset();
    db_.reset();
    open();
    bytes_written_ = 0;
  }

  const std::string folder_;
  const LevelDbOptions options_;
  const std::unique_ptr<leveldb::Env> memory_;
  LevelDbEnv env_;
  const std::unique_ptr<leveldb::Cache> cache_;
  const std::unique_ptr<const leveldb::FilterPolicy> filter_;

  std::mutex reclaim_mutex_;

  std::mutex write_mutex_;
  std::optional<Error> failure_;
  Clock::time_point next_recovery_;
  size_t bytes_written_ = 0;

  std::mutex db_mutex_;
  /// Set while the store is open for reading alone, which is only ever after a failure.
  std::unique_ptr<leveldb::Env> reading_env_;
  std::shared_ptr<leveldb::DB> db_;
  /// What readers get while LevelDB shows a batch whose sync has not ended, or has failed.
  std::shared_ptr<const Snapshot> last_durable_;
};

}  // namespace

std::unique_ptr<Store> open_leveldb_store(const std::string& folder, const LevelDbOptions& options) {
  return std::make_unique<LevelDbStore>(folder, options);
}

}  // namespace coppice
