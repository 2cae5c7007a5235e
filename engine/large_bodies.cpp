#include "engine/large_bodies.hpp"

#include <algorithm>

#include "engine/committer.hpp"
#include "engine/keys.hpp"

namespace coppice {
namespace {

constexpr uint64_t max_batch_bytes = uint64_t{64} << 20;
/// A batch has at most a thousand bodies, so smaller ones cannot fill it.
constexpr uint64_t large_body_bytes = uint64_t{64} << 10;

struct Tally {
  uint64_t bytes = 0;
  /// The largest since there were none.
  uint64_t largest = 0;
};

std::string tally_key(uint64_t space) { return make_key(space, KeyKind::state, "large"); }

template <class Source>
Tally read_tally(Source& source, uint64_t space) {
  std::string value;
  if (!source.get(tally_key(space), value)) return {};
  ByteReader reader(value);
  return {.bytes = reader.varint(), .largest = reader.varint()};
}

void write_tally(Transaction& transaction, uint64_t space, const Tally& tally) {
  if (tally.bytes == 0) return transaction.erase(tally_key(space));
  std::string value;
  put_varint(value, tally.bytes);
  put_varint(value, tally.largest);
  transaction.put(tally_key(space), value);
}

}  // namespace

void count_stored_body(Transaction& transaction, uint64_t space, uint64_t bytes) {
  if (bytes < large_body_bytes) return;
  const Tally tally = read_tally(transaction, space);
  write_tally(transaction, space, {tally.bytes + bytes, std::max(tally.largest, bytes)});
}

void count_erased_body(Transaction& transaction, uint64_t space, uint64_t bytes) {
  if (bytes < large_body_bytes) return;
  const Tally tally = read_tally(transaction, space);
  write_tally(transaction, space, {tally.bytes - std::min(tally.bytes, bytes), tally.largest});
}

uint64_t safe_batch_size(const Snapshot& snapshot, uint64_t space, uint64_t wanted) {
  const Tally tally = read_tally(snapshot, space);
  if (tally.bytes <= max_batch_bytes) return wanted;
  return std::clamp<uint64_t>(max_batch_bytes / tally.largest, 1, wanted);
}

}  // namespace coppice
