#include "engine/known_ids.hpp"

#include "engine/keys.hpp"

namespace coppice {
namespace {

/// With four bits of one word for each id, a full filter is wrong about one absent id in a hundred.
constexpr uint64_t ids_per_word = 5;
constexpr int bits_per_id = 4;
/// A filter has room for the database to grow this many times over.
constexpr uint64_t headroom = 4;
/// Filling one scans every id, so wait until new documents have cost about as much.
constexpr uint64_t min_added = 2000;
constexpr uint64_t ids_scanned_per_added = 50;
/// Past this, a filter would take over 50 MB and its scan would hold up a shutdown.
constexpr uint64_t max_id_count = 8'000'000;

struct Place {
  size_t word = 0;
  uint64_t bits = 0;
};

Place place_of(std::string_view id, size_t word_count) {
  uint64_t hash = std::hash<std::string_view>()(id);
  Place place;
  for (int bit = 0; bit < bits_per_id; ++bit, hash /= 64) place.bits |= uint64_t{1} << hash % 64;
  place.word = hash % word_count;
  return place;
}

}  // namespace

KnownIds::Filter::Filter(uint64_t id_capacity)
    : capacity(id_capacity), words(id_capacity / ids_per_word + 1) {}

void KnownIds::Filter::add(std::string_view id) {
  const Place place = place_of(id, words.size());
  words[place.word] |= place.bits;
}

bool KnownIds::Filter::may_hold(std::string_view id) const {
  const Place place = place_of(id, words.size());
  return (words[place.word] & place.bits) == place.bits;
}

bool KnownIds::may_hold(std::string_view id) const { return !current_ || current_->may_hold(id); }

void KnownIds::add(std::string_view id) {
  ++added_;
  if (current_) current_->add(id);
  if (next_) next_->add(id);
}

std::function<void()> KnownIds::plan(Store& store, uint64_t space, uint64_t id_count) {
  if (next_ && next_->filled) current_ = std::move(next_);
  const bool due =
      current_ ? id_count > current_->capacity : added_ >= min_added + id_count / ids_scanned_per_added;
  if (next_ || !due || id_count > max_id_count) return nullptr;

  next_ = std::make_shared<Filter>(id_count * headroom);
  return [&store, space, filter = next_] {
    store.snapshot()->scan(all_keys(space, KeyKind::document), Direction::ascending,
                           [&](std::string_view key, std::string_view /*tree*/) {
                             filter->add(key_name(key));
                             return true;
                           });
    filter->filled = true;
  };
}

}  // namespace coppice
