#include "views/index/index_storage.hpp"

#include <filesystem>

#include "engine/leveldb_store.hpp"
#include "support/bytes.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/log.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "views/index/patient_store.hpp"
#include "views/index/tuning.hpp"

namespace coppice {
namespace {

constexpr std::string_view format_key = "f";
/// Change it with the layout of pages, records, sort keys or summaries.
constexpr std::string_view format_version = "2";
constexpr char state_tag = 's';
constexpr char page_tag = 'p';
constexpr char discarded_tag = 'd';
constexpr char token_tag = 'u';
/// A full disk stops writes to documents, so indexes have only the last few to catch up with.
constexpr size_t max_bytes_held_on_full_disk = size_t{64} << 20;

std::string tagged(char tag, uint64_t number) {
  std::string key(1, tag);
  put_ordered(key, number);
  return key;
}

std::string state_key(const IndexName& name) { return tagged(state_tag, name.space) + name.signature; }
/// Of the update that last began to write pages.
std::string token_key(const IndexName& name) { return tagged(token_tag, name.space) + name.signature; }
KeyRange pages_of(uint64_t index_number) { return KeyRange::with_prefix(tagged(page_tag, index_number)); }
KeyRange all_tagged(char tag) { return KeyRange::with_prefix({&tag, 1}); }

/// Its presence says that the store beside it is not to be opened again.
std::string damage_mark(const std::string& path) { return path + "/DAMAGED"; }

void remove_tree(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

uint64_t newest_subfolder(const std::string& folder) {
  uint64_t newest = 1;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    newest = std::max(newest, parse_integer(entry.path().filename().native()).value_or(0));
  }
  return newest;
}

}  // namespace

IndexStorage::IndexStorage(const std::string& folder, size_t memory_divisor)
    : memory_divisor_(memory_divisor), cache_(index_tuning::page_cache_bytes / memory_divisor) {
  if (folder.empty()) {
    open(folder);
    return;
  }
  create_folders_durably(folder);
  const uint64_t newest = newest_subfolder(folder);
  const std::string path = concat(folder, '/', newest);
  try {
    if (!exists(damage_mark(path)) && open(path)) return;
  } catch (const Error& error) {
    write_log(LogLevel::warning,
              concat("The indexes cannot be opened, and will be rebuilt: ", error.reason()));
  }
  store_.reset();
  for (const auto& entry : std::filesystem::directory_iterator(folder)) remove_tree(entry.path());
  open(concat(folder, '/', newest + 1));
}

IndexStorage::IndexStorage(std::unique_ptr<Store> shared)
    : memory_divisor_(1), store_(std::move(shared)), cache_(index_tuning::page_cache_bytes) {}

IndexStorage::~IndexStorage() {
  store_.reset();
  if (damaged_) remove_tree(path_);
}

bool IndexStorage::exists(const std::string& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder, ignored);
}

/// False if the store is of another format.
bool IndexStorage::open(const std::string& path) {
  path_ = path;
  const LevelDbOptions options{.sync_writes = false,
                               .write_buffer_bytes = index_tuning::store_write_buffer_bytes / memory_divisor_,
                               .cache_bytes = index_tuning::store_cache_bytes};
  store_ =
      make_patient_store(open_leveldb_store(path, options), max_bytes_held_on_full_disk / memory_divisor_);
  if (std::string version; snapshot()->get(format_key, version)) return version == format_version;
  WriteBatch batch;
  batch.put(format_key, format_version);
  store_->write(batch);
  return true;
}

void IndexStorage::watching_for_damage(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.name() == "corruption" && !damaged_.exchange(true)) {
      write_log(LogLevel::warning, concat("The indexes are damaged, and will be rebuilt: ", error.reason()));
      // If this fails, the store has been replaced already, or the damage will be met again.
      std::error_code ignored;
      if (!path_.empty()) std::filesystem::create_directory(damage_mark(path_), ignored);
    }
    throw;
  }
}

void IndexStorage::write(const WriteBatch& batch) {
  watching_for_damage([&] { store_->write(batch); });
}

void IndexStorage::recover() {
  watching_for_damage([&] { store_->recover(); });
}

std::optional<IndexState> IndexStorage::load_state(const Snapshot& snapshot, const IndexName& name) {
  std::optional<IndexState> state;
  watching_for_damage([&] {
    if (std::string record; snapshot.get(state_key(name), record)) state = IndexState::decode(record);
  });
  return state;
}

void IndexStorage::put_state(WriteBatch& batch, const IndexName& name, const IndexState& state) {
  batch.put(state_key(name), state.encode());
}

std::vector<IndexName> IndexStorage::list(std::optional<uint64_t> space) {
  const KeyRange range = space ? KeyRange::with_prefix(tagged(state_tag, *space)) : all_tagged(state_tag);
  std::vector<IndexName> names;
  watching_for_damage([&] {
    snapshot()->scan(range, Direction::ascending, [&](std::string_view key, std::string_view /*value*/) {
      ByteReader reader(key.substr(1));
      names.push_back({.space = reader.ordered(), .signature = std::string(reader.rest())});
      return true;
    });
  });
  return names;
}

void IndexStorage::replace(const IndexName& name, const IndexState* old, const IndexState& empty) {
  const auto is_old = [&](const std::optional<IndexState>& stored) {
    return !is_shared() || (stored ? old != nullptr && old->number == stored->number : old == nullptr);
  };
  if (!discard_if(name, is_old, &empty)) throw index_overtaken();
}

void IndexStorage::discard(const IndexName& name) {
  discard_if(name, [](const std::optional<IndexState>& /*stored*/) { return true; });
}

void IndexStorage::discard_numbered(uint64_t index_number) {
  for (const IndexName& name : list(std::nullopt)) {
    discard_if(name, [&](const std::optional<IndexState>& stored) {
      return stored && stored->number == index_number;
    });
  }
}

bool IndexStorage::discard_if(const IndexName& name,
                              FunctionRef<bool(const std::optional<IndexState>&)> is_expected,
                              const IndexState* successor) {
  bool as_expected = false;
  WriteBatch batch;
  const auto attempt = [&](const Snapshot& latest) -> const WriteBatch& {
    batch.truncate(0);
    const std::optional<IndexState> stored = load_state(latest, name);
    as_expected = is_expected(stored);
    if (as_expected && stored) {
      batch.erase(state_key(name));
      batch.erase(token_key(name));
      batch.put(tagged(discarded_tag, stored->number), "");
    }
    if (as_expected && successor != nullptr) put_state(batch, name, *successor);
    return batch;
  };
  watching_for_damage([&] { store_->transact(attempt); });
  return as_expected;
}

void IndexStorage::write_step(Update& update, Step step, WriteBatch& batch) {
  const std::string token = update.token.empty() && step == Step::pages ? random_uuid() : update.token;
  if (step == Step::pages) batch.put(token_key(update.name), token);
  if (step == Step::commit && !token.empty()) batch.erase(token_key(update.name));
  store_->transact([&](const Snapshot& latest) -> const WriteBatch& {
    std::string value;
    if (!latest.get_and_lock(state_key(update.name), value) || value != update.base) throw index_overtaken();
    if (!update.token.empty() && !(latest.get(token_key(update.name), value) && value == update.token))
      throw index_overtaken();
    return batch;
  });
  update.token = token;
}

void IndexStorage::clear_discarded(FunctionRef<bool()> keep_going) {
  watching_for_damage([&] {
    std::vector<uint64_t> numbers;
    snapshot()->scan(all_tagged(discarded_tag), Direction::ascending,
                     [&](std::string_view key, std::string_view /*value*/) {
                       numbers.push_back(ByteReader(key.substr(1)).ordered());
                       return true;
                     });
    for (const uint64_t number : numbers) {
      if (!store_->erase_range(pages_of(number), keep_going)) return;
      // Ordinary compaction gets to a small index soon enough, and forcing one is slow.
      if (disk_size(number) > index_tuning::store_write_buffer_bytes) reclaim(number);
      WriteBatch batch;
      batch.erase(tagged(discarded_tag, number));
      store_->write(batch);
    }
  });
}

PagePtr IndexStorage::load_page(const Snapshot& snapshot, PageAddress address) {
  PagePtr page;
  watching_for_damage([&] {
    std::string bytes;
    if (!snapshot.get(page_key(address), bytes)) {
      if (is_shared()) discard_numbered(address.index);
      throw corruption("A page of an index is missing.");
    }
    page = std::make_shared<const Page>(std::move(bytes));
  });
  return page;
}

std::string IndexStorage::page_key(PageAddress address) {
  std::string key = tagged(page_tag, address.index);
  put_ordered(key, address.page);
  return key;
}

uint64_t IndexStorage::disk_size(uint64_t index_number) { return store_->disk_size(pages_of(index_number)); }

void IndexStorage::reclaim(uint64_t index_number) { store_->reclaim(pages_of(index_number)); }

}  // namespace coppice
