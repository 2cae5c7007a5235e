// Blobs as rows of a store that several nodes write to. A blob's bytes are an *object*: pieces in a space of
// their own, with a random number. A row in the database's space gives the object its name, and is written in
// the commit that first uses the blob. An object without a name is *loose*, and is listed until it is swept.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "engine/blob_store.hpp"
#include "engine/committer.hpp"
#include "engine/keys.hpp"
#include "support/background_queue.hpp"
#include "support/dates.hpp"
#include "support/random.hpp"
#include "support/scope_exit.hpp"

namespace coppice {
namespace {

/// A download holds one piece in memory.
constexpr uint64_t piece_bytes = uint64_t{1} << 20;
constexpr uint64_t pieces_per_write = 4;
/// Time for an upload to be committed, for a download of a removed blob to finish, and for clocks to differ.
constexpr uint64_t loose_seconds = 6 * 3600;
constexpr std::chrono::minutes sweep_interval{10};
constexpr size_t objects_per_step = 500;

/// Far past the spaces of databases.
constexpr uint64_t first_object = uint64_t{1} << 63;
constexpr uint64_t loose_space = first_object - 1;

std::string name_key(uint64_t space, std::string_view name) {
  return make_key(space, KeyKind::state, "blob/").append(name);
}
std::string piece_key(uint64_t object, uint64_t index) { return make_key(object, KeyKind::blob, index); }
std::string loose_key(uint64_t object) { return make_key(loose_space, KeyKind::blob_use, object); }

struct Object {
  uint64_t number = 0;
  uint64_t pieces = 0;
  /// When it became loose, or 0 once sweeping has begun.
  uint64_t since = 0;

  static Object decode(std::string_view bytes) {
    ByteReader reader(bytes);
    return {reader.varint(), reader.varint(), reader.varint()};
  }
  std::string encode() const {
    std::string bytes;
    for (const uint64_t field : {number, pieces, since}) put_varint(bytes, field);
    return bytes;
  }
  bool is_due() const { return since + loose_seconds < static_cast<uint64_t>(current_time()); }
};

struct StagedObject : StagedBlob {
  Object object;
};

class ObjectContent : public Content {
 public:
  ObjectContent(Store& store, uint64_t object, uint64_t size) : store_(store), object_(object), size_(size) {}

  uint64_t size() const override { return size_; }

  void read(uint64_t offset, size_t length, std::string& out) const override {
    const std::lock_guard lock(mutex_);
    for (const uint64_t end = offset + length; offset < end;) {
      load(offset / piece_bytes);
      const uint64_t start = offset % piece_bytes;
      if (start >= piece_.size()) throw corruption("An attachment is cut short.");
      const uint64_t count = std::min(end - offset, piece_.size() - start);
      out.append(piece_, start, count);
      offset += count;
    }
    // A reply may name thousands of attachments.
    if (offset == size_) std::string().swap(piece_);
  }

 private:
  /// An object never changes, so a slow download may use as many snapshots as it likes.
  void load(uint64_t index) const {
    if (!piece_.empty() && index == index_) return;
    if (!store_.snapshot()->get(piece_key(object_, index), piece_))
      throw not_found("The attachment has been removed.");
    index_ = index;
  }

  Store& store_;
  const uint64_t object_;
  const uint64_t size_;
  mutable std::mutex mutex_;
  mutable uint64_t index_ = 0;
  mutable std::string piece_;
};

/// Takes the name away, if it is there.
void loosen(Transaction& transaction, const std::string& key) {
  std::string bytes;
  if (!transaction.get(key, bytes)) return;
  Object object = Object::decode(bytes);
  object.since = current_time();
  transaction.erase(key);
  transaction.put(loose_key(object.number), object.encode());
}

class SharedBlobStore : public BlobStore {
 public:
  explicit SharedBlobStore(std::unique_ptr<Store> store) : store_(std::move(store)) {
    sweeper_.post([this] { sweep(); });
  }
  ~SharedBlobStore() override { sweeper_.stop(); }
  SharedBlobStore(const SharedBlobStore&) = delete;
  SharedBlobStore& operator=(const SharedBlobStore&) = delete;

  std::unique_ptr<StagedBlob> stage(const Content& content) override {
    auto staged = std::make_unique<StagedObject>();
    Object& object = staged->object;
    std::memcpy(&object.number, random_bytes(sizeof object.number).data(), sizeof object.number);
    object = {object.number | first_object, (content.size() + piece_bytes - 1) / piece_bytes,
              static_cast<uint64_t>(current_time())};
    WriteBatch batch;
    batch.put(loose_key(object.number), object.encode());
    std::string piece;
    for (uint64_t index = 0; index < object.pieces; ++index) {
      piece.clear();
      content.read(index * piece_bytes, std::min(piece_bytes, content.size() - index * piece_bytes), piece);
      batch.put(piece_key(object.number, index), piece);
      write_if_full(batch);
    }
    if (!batch.empty()) store_->write(batch);
    return staged;
  }

  void commit(Transaction& transaction, uint64_t space, std::span<const Publication> added,
              std::span<const std::string> unused) override {
    for (const Publication& blob : added) {
      const Object& object = static_cast<StagedObject*>(blob.blob)->object;
      std::string loose;
      if (!transaction.get(loose_key(object.number), loose) || Object::decode(loose).since == 0)
        throw Error("service_unavailable", "The attachment took too long to store. Send it again.");
      loosen(transaction, name_key(space, blob.name));
      transaction.erase(loose_key(object.number));
      transaction.put(name_key(space, blob.name), object.encode());
    }
    for (const std::string& name : unused) loosen(transaction, name_key(space, name));
  }

  void publish(uint64_t space, std::span<const Publication> blobs) override {
    committer_.run([&](Transaction& transaction) { commit(transaction, space, blobs, {}); });
  }

  ContentPtr open(uint64_t space, std::string_view name, uint64_t size) override {
    std::string bytes;
    if (!store_->snapshot()->get(name_key(space, name), bytes))
      throw not_found("The attachment has been removed.");
    return std::make_shared<ObjectContent>(*store_, Object::decode(bytes).number, size);
  }

  // Names come and go with their commits, so there is none to find or remove afterwards.
  std::vector<std::string> list(uint64_t /*space*/) override { return {}; }
  void remove(uint64_t /*space*/, std::string_view /*name*/) override {}

  void remove_all(uint64_t space) override {
    for (std::vector<std::string> keys;; keys.clear()) {
      store_->snapshot()->scan(KeyRange::with_prefix(name_key(space, {})), Direction::ascending,
                               [&](std::string_view key, std::string_view /*object*/) {
                                 keys.emplace_back(key);
                                 return keys.size() < objects_per_step;
                               });
      if (keys.empty()) return;
      committer_.run([&](Transaction& transaction) {
        for (const std::string& key : keys) loosen(transaction, key);
      });
    }
  }

 private:
  void write_if_full(WriteBatch& batch) {
    if (batch.byte_size() < pieces_per_write * piece_bytes && batch.size() < objects_per_step) return;
    store_->write(batch);
    batch.truncate(0);
  }

  void sweep() {
    const ScopeExit again([this] { sweeper_.post([this] { sweep(); }, sweep_interval); });
    for (KeyRange range = all_keys(loose_space, KeyKind::blob_use); !sweeper_.is_stopping();) {
      std::vector<Object> due;
      store_->snapshot()->scan(range, Direction::ascending, [&](std::string_view, std::string_view bytes) {
        if (const Object object = Object::decode(bytes); object.is_due()) due.push_back(object);
        return due.size() < objects_per_step;
      });
      if (due.empty()) return;
      for (const Object& object : due) {
        if (!sweeper_.is_stopping() && condemn(object)) erase(object);
      }
      range.begin = key_after(loose_key(due.back().number));
    }
  }

  /// False if a commit has named it meanwhile. Afterwards none can.
  bool condemn(const Object& object) {
    bool is_due = false;
    committer_.run([&](Transaction& transaction) {
      std::string bytes;
      is_due = transaction.get(loose_key(object.number), bytes) && Object::decode(bytes).is_due();
      if (is_due) transaction.put(loose_key(object.number), Object{object.number, object.pieces}.encode());
    });
    return is_due;
  }

  void erase(const Object& object) {
    WriteBatch batch;
    for (uint64_t index = 0; index < object.pieces; ++index) {
      batch.erase(piece_key(object.number, index));
      write_if_full(batch);
    }
    batch.erase(loose_key(object.number));
    store_->write(batch);
  }

  const std::unique_ptr<Store> store_;
  Committer committer_{*store_};
  BackgroundQueue sweeper_;
};

}  // namespace

std::unique_ptr<BlobStore> open_shared_blob_store(std::unique_ptr<Store> documents) {
  return std::make_unique<SharedBlobStore>(std::move(documents));
}

}  // namespace coppice
