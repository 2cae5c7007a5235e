#include "database/leaf_digests.hpp"

#include <algorithm>

#include "support/bytes.hpp"
#include "support/encoding.hpp"

namespace coppice {
namespace {

constexpr size_t max_salt_bytes = 64;
constexpr size_t max_listing_bytes = size_t{32} << 20;

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

struct Part {
  uint64_t count = 0;
  std::array<uint64_t, 2> sums{};

  void write_json(JsonWriter& writer) const {
    std::string bytes;
    for (const uint64_t sum : sums) {
      for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(sum >> shift);
    }
    writer.begin_array().value(count).value(count == 0 ? "" : to_base64url(bytes)).end_array();
  }
};

uint64_t number_up_to(JsonView value, uint64_t highest, std::string_view name) {
  const int64_t number = value.integer().value_or(-1);
  if (number < 0 || static_cast<uint64_t>(number) > highest)
    throw bad_request(concat('`', name, "` takes whole numbers up to ", highest, '.'));
  return static_cast<uint64_t>(number);
}

/// Visits the documents in the query's ranges, each with the number of its part.
void scan_ranges(const Database& database, const DigestQuery& query,
                 FunctionRef<void(size_t, const Leaves&)> visit) {
  LeafHasher hasher(query.salt);
  ChangesCursor cursor(database, {.style = ChangesStyle::all_docs});
  do {
    for (Change& change : cursor.next().rows) {
      const uint64_t part = hasher.place(change.id) >> (DigestQuery::place_bits - query.bits - query.split);
      const auto range = std::lower_bound(query.ranges.begin(), query.ranges.end(), part >> query.split);
      if (range == query.ranges.end() || *range != part >> query.split) continue;
      const auto index = static_cast<size_t>(range - query.ranges.begin());
      visit((index << query.split) + (part - (*range << query.split)), Leaves::of(std::move(change)));
    }
  } while (!cursor.is_caught_up());
}

Json list_ranges(const Database& database, const DigestQuery& query) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().key("documents").begin_array();
  size_t count = 0;
  scan_ranges(database, query, [&](size_t /*part*/, const Leaves& leaves) {
    if (++count > DigestQuery::max_listed || text.size() > max_listing_bytes)
      throw Error("too_large", "These ranges hold too many documents to list.");
    writer.begin_array().value(leaves.id).value(leaves.revs).end_array();
  });
  writer.end_array().end_object();
  return Json::trusted(std::move(text));
}

}  // namespace

Leaves Leaves::of(std::string id, std::vector<RevId> revs) {
  std::sort(revs.begin(), revs.end());
  revs.erase(std::unique(revs.begin(), revs.end()), revs.end());
  return {std::move(id), std::move(revs)};
}

Leaves Leaves::of(Change change) {
  std::vector<RevId> revs;
  revs.reserve(change.revisions.size());
  for (Revision& leaf : change.revisions) revs.push_back(std::move(leaf.id));
  return of(std::move(change.id), std::move(revs));
}

uint64_t LeafHasher::place(std::string_view id) {
  return big_endian(hasher_.update(salt_).update(id).finish().substr(0, DigestQuery::place_bits / 8));
}

std::array<uint64_t, 2> LeafHasher::hash(const Leaves& leaves) {
  text_ = salt_;
  JsonWriter(text_).begin_array().value(leaves.id).value(leaves.revs).end_array();
  const std::string_view bytes = hasher_.update(text_).finish();
  return {big_endian(bytes.substr(0, 8)), big_endian(bytes.substr(8, 8))};
}

DigestQuery DigestQuery::parse(JsonView json) {
  DigestQuery query{.salt = json["salt"].string(), .ranges = {}};
  if (query.salt.size() > max_salt_bytes) throw bad_request("`salt` is too long.");
  query.bits = static_cast<unsigned>(number_up_to(json["bits"], place_bits, "bits"));
  query.split = static_cast<unsigned>(number_up_to(json["split"], place_bits - query.bits, "split"));
  for (const JsonView element : json["ranges"].elements()) {
    const uint64_t range = number_up_to(element, (uint64_t{1} << query.bits) - 1, "ranges");
    if (!query.ranges.empty() && range <= query.ranges.back()) throw bad_request("`ranges` must ascend.");
    query.ranges.push_back(range);
    if (query.ranges.size() > max_parts >> query.split)
      throw bad_request(concat("A request may ask for at most ", max_parts, " parts."));
  }
  if (query.ranges.empty()) throw bad_request("`ranges` must be an array of at least one number.");
  return query;
}

void DigestQuery::write_json(JsonWriter& writer) const {
  writer.begin_object().field("salt", salt).field("bits", bits).field("ranges", ranges);
  writer.field("split", split).end_object();
}

Json digest_leaves(const Database& database, const DigestQuery& query) {
  if (query.split == 0) return list_ranges(database, query);
  LeafHasher hasher(query.salt);
  std::vector<Part> parts(query.ranges.size() << query.split);
  scan_ranges(database, query, [&](size_t index, const Leaves& leaves) {
    const auto [first, second] = hasher.hash(leaves);
    ++parts[index].count;
    parts[index].sums[0] += first;
    parts[index].sums[1] += second;
  });
  return json_object({{"parts", parts}});
}

}  // namespace coppice
