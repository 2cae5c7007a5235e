#include "engine/partial_content.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "engine/content_hash.hpp"
#include "engine/keys.hpp"
#include "engine/storage.hpp"

namespace coppice {
namespace {

using Clock = std::chrono::steady_clock;

/// A process that is killed loses this much of a transfer. Each piece costs three syncs and a copy.
constexpr auto keep_interval = std::chrono::seconds(5);
/// A device may be away for a long weekend.
constexpr uint64_t lifetime_seconds = 7 * 24 * 3600;

/// Past these, the transfers that have been still for longest are dropped. Whole lengths count, so that no
/// transfer outgrows its place.
struct Allowance {
  size_t transfers = 0;
  uint64_t bytes = 0;

  bool take(uint64_t length) {
    if (transfers == 0 || length > bytes) return false;
    --transfers;
    bytes -= length;
    return true;
  }
};
constexpr Allowance owner_allowance{64, uint64_t{8} << 30};
constexpr Allowance folder_allowance{4096, uint64_t{32} << 30};

constexpr size_t name_part_bytes = 12;
constexpr char head_mark = 'h';
constexpr char piece_mark = 'p';

uint64_t seconds_now() {
  return static_cast<uint64_t>(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()));
}

struct Head {
  uint64_t kept = 0;
  uint64_t length = 0;
  uint64_t touched_at = 0;

  bool is_stale() const { return touched_at + lifetime_seconds < seconds_now(); }

  static Head decode(std::string_view bytes) {
    ByteReader reader(bytes);
    return {reader.varint(), reader.varint(), reader.varint()};
  }
  std::string encode() const {
    std::string bytes;
    for (const uint64_t field : {kept, length, touched_at}) put_varint(bytes, field);
    return bytes;
  }
};

std::string key_of(char mark, std::string_view name) {
  return make_key(folder_space, KeyKind::partial, std::string(1, mark).append(name));
}

/// Each transfer has its own, far past those of databases.
uint64_t space_of(std::string_view name) {
  uint64_t number = 0;
  for (const char byte : digest(DigestKind::sha256, name).substr(0, 7))
    number = number << 8 | static_cast<uint8_t>(byte);
  return uint64_t{1} << 62 | number;
}

std::optional<Head> read_head(Storage& storage, std::string_view name) {
  std::string bytes;
  if (!storage.store->snapshot()->get(key_of(head_mark, name), bytes)) return std::nullopt;
  return Head::decode(bytes);
}

struct Piece {
  std::string key;
  uint64_t start = 0;
  uint64_t size = 0;
  std::string blob;
};

std::vector<Piece> read_pieces(Storage& storage, std::string_view name) {
  std::vector<Piece> pieces;
  storage.store->snapshot()->scan(
      KeyRange::with_prefix(key_of(piece_mark, name)), Direction::ascending,
      [&](std::string_view key, std::string_view value) {
        ByteReader reader(value);
        pieces.push_back({std::string(key), reader.varint(), reader.varint(), std::string(reader.rest())});
        return true;
      });
  return pieces;
}

// The head is written first and erased last, so that no crash leaves files that nothing names.
void drop(Storage& storage, std::string_view name) {
  const std::vector<Piece> pieces = read_pieces(storage, name);
  storage.blobs->remove_all(space_of(name));
  storage.committer.run([&](Transaction& transaction) {
    for (const Piece& piece : pieces) transaction.erase(piece.key);
    transaction.erase(key_of(head_mark, name));
  });
}

/// Drops what is stale or past the allowances, once `newcomer` has its place in them, if it is not empty.
void make_room(Storage& storage, std::string_view newcomer, uint64_t length) {
  std::vector<std::pair<Head, std::string>> heads;
  storage.store->snapshot()->scan(KeyRange::with_prefix(key_of(head_mark, {})), Direction::ascending,
                                  [&](std::string_view key, std::string_view value) {
                                    heads.emplace_back(Head::decode(value), key_name(key).substr(1));
                                    return true;
                                  });
  std::sort(heads.begin(), heads.end(), [](const auto& left, const auto& right) {
    return left.first.touched_at > right.first.touched_at;
  });
  Allowance of_folder = folder_allowance;
  std::map<std::string_view, Allowance> of_owners;
  const auto fits = [&](std::string_view name, uint64_t bytes) {
    Allowance& of_owner =
        of_owners.try_emplace(name.substr(0, name_part_bytes), owner_allowance).first->second;
    return of_owner.take(bytes) && of_folder.take(bytes);
  };
  if (!newcomer.empty()) fits(newcomer, length);
  for (const auto& [head, name] : heads) {
    if (head.is_stale() || !fits(name, head.length)) drop(storage, name);
  }
}

// Two connections may bring the same bytes at once, so a piece may overlap those before it.
void add_piece(Storage& storage, std::string_view name, uint64_t length, uint64_t start,
               const Content& piece) {
  const std::string head_key = key_of(head_mark, name);
  if (!read_head(storage, name)) {
    make_room(storage, name, length);
    storage.committer.run([&](Transaction& transaction) {
      if (std::string existing; !transaction.get_and_lock(head_key, existing))
        transaction.put(head_key, Head{0, length, seconds_now()}.encode());
    });
  }
  const std::unique_ptr<StagedBlob> staged = storage.blobs->stage(piece);
  const BlobStore::Publication publication{digest(DigestKind::sha256, piece), staged.get()};
  storage.blobs->publish(space_of(name), {&publication, 1});

  storage.committer.run([&](Transaction& transaction) {
    std::string bytes;
    Head head = transaction.get_and_lock(head_key, bytes) ? Head::decode(bytes) : Head{.length = length};
    if (start <= head.kept && head.kept < start + piece.size()) {
      head.kept = start + piece.size();
      std::string key = key_of(piece_mark, name);
      put_ordered(key, head.kept);
      bytes.clear();
      put_varint(bytes, start);
      put_varint(bytes, piece.size());
      transaction.put(key, bytes + publication.name);
    }
    head.touched_at = seconds_now();
    transaction.put(head_key, head.encode());
  });
}

void append_after(ContentWriter& whole, const Content& part, uint64_t skip) {
  part.for_each_chunk([&](std::string_view chunk) {
    const size_t skipped = std::min<uint64_t>(skip, chunk.size());
    skip -= skipped;
    whole.append(chunk.substr(skipped));
  });
}

/// Appends those bytes of `part`, which begins at `start`, that `whole` lacks.
void extend(ContentWriter& whole, uint64_t start, const Content& part) {
  if (start > whole.size()) throw corruption("A piece is missing.");
  append_after(whole, part, whole.size() - start);
}

Error lost_start() { return {"conflict", "The start of this transfer is no longer here."}; }

/// The transfers that are open in this process.
template <class Transfer>
struct Registry {
  static Registry& instance() {
    static Registry registry;
    return registry;
  }

  std::mutex mutex;
  std::map<std::pair<const Engine*, std::string>, std::shared_ptr<Transfer>> open;
};

}  // namespace

struct PartialContent::State {
  void keep() {
    kept_at = Clock::now();
    if (!engine || is_over || arrived.size() == 0) return;
    ContentPtr piece = std::exchange(arrived, ContentWriter(spool_folder)).finish();
    const uint64_t piece_start = std::exchange(start, start + piece->size());
    // Bytes that were sent again take no more room.
    const uint64_t kept = read_head(engine->storage(), name).value_or(Head()).kept;
    if (kept >= start) return;
    if (kept < piece_start) throw lost_start();
    if (kept > piece_start) {
      ContentWriter rest(spool_folder);
      append_after(rest, *piece, kept - piece_start);
      piece = rest.finish();
    }
    add_piece(engine->storage(), name, length, kept, *piece);
  }

  ContentPtr join(const Content& last) const try {
    Storage& storage = engine->storage();
    ContentWriter whole(spool_folder);
    for (const Piece& piece : read_pieces(storage, name))
      extend(whole, piece.start, *storage.blobs->open(space_of(name), piece.blob, piece.size));
    extend(whole, start, last);
    return whole.finish();
  } catch (const Error& error) {
    if (error.name() == "insufficient_storage") throw;
    throw lost_start();
  }

  Engine* const engine;
  const std::string spool_folder;
  const std::string name;
  const uint64_t length;

  std::mutex mutex;
  /// Where the bytes that are not in a piece begin.
  uint64_t start;
  ContentWriter arrived{spool_folder};
  Clock::time_point kept_at = Clock::now();
  bool is_over = false;
};

PartialName PartialName::of(std::string_view owner, std::string_view transfer) {
  return {digest(DigestKind::sha256, owner).substr(0, name_part_bytes) +
          digest(DigestKind::sha256, transfer).substr(0, name_part_bytes)};
}

PartialContent::Kept PartialContent::find(Engine& engine, const PartialName& name) {
  auto& registry = Registry<State>::instance();
  std::unique_lock lock(registry.mutex);
  const auto entry = registry.open.find({&engine, name.bytes});
  const std::shared_ptr<State> open = entry == registry.open.end() ? nullptr : entry->second;
  lock.unlock();
  if (open) {
    const std::lock_guard transfer_lock(open->mutex);
    open->keep();
  }
  return {read_head(engine.storage(), name.bytes).value_or(Head()).kept, open != nullptr};
}

PartialContent::PartialContent(Engine* engine, std::string spool_folder, PartialName name, uint64_t length,
                               uint64_t offset)
    : state_(new State{.engine = engine,
                       .spool_folder = std::move(spool_folder),
                       .name = std::move(name.bytes),
                       .length = length,
                       .start = offset}) {
  if (!engine) return;
  if (offset > 0 && offset > read_head(engine->storage(), state_->name).value_or(Head()).kept)
    throw lost_start();
  auto& registry = Registry<State>::instance();
  const std::lock_guard lock(registry.mutex);
  registry.open[{engine, state_->name}] = state_;
}

PartialContent::~PartialContent() {
  auto& registry = Registry<State>::instance();
  const std::lock_guard lock(registry.mutex);
  const auto entry = registry.open.find({state_->engine, state_->name});
  if (entry != registry.open.end() && entry->second == state_) registry.open.erase(entry);
}

uint64_t PartialContent::size() const {
  const std::lock_guard lock(state_->mutex);
  return state_->start + state_->arrived.size();
}

void PartialContent::append(std::string_view bytes) {
  const std::lock_guard lock(state_->mutex);
  try {
    state_->arrived.append(bytes);
  } catch (...) {
    // Some of them may be missing from the file.
    state_->arrived = ContentWriter(state_->spool_folder);
    throw;
  }
  if (Clock::now() - state_->kept_at >= keep_interval) state_->keep();
}

void PartialContent::keep() {
  const std::lock_guard lock(state_->mutex);
  state_->keep();
}

ContentPtr PartialContent::finish() {
  std::unique_lock lock(state_->mutex);
  state_->is_over = true;
  lock.unlock();
  ContentPtr content = state_->arrived.finish();
  try {
    if (state_->start > 0) content = state_->join(*content);
    if (content->size() != state_->length) throw lost_start();
  } catch (const Error&) {
    discard();
    throw;
  }
  discard();
  return content;
}

void PartialContent::discard() {
  const std::lock_guard lock(state_->mutex);
  state_->is_over = true;
  if (state_->engine && read_head(state_->engine->storage(), state_->name))
    drop(state_->engine->storage(), state_->name);
}

void drop_stale_partials(Storage& storage) {
  storage.store->snapshot()->scan(KeyRange::with_prefix(key_of(head_mark, {})), Direction::ascending,
                                  [&](std::string_view /*key*/, std::string_view value) {
                                    if (!Head::decode(value).is_stale()) return true;
                                    storage.housekeeping.post([&storage] { make_room(storage, {}, 0); });
                                    return false;
                                  });
}

}  // namespace coppice
