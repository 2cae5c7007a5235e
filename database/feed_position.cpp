#include "database/feed_position.hpp"

#include <vector>

#include "support/bytes.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/gzip.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// A thousand shards take a tenth of this, and four levels.
constexpr uint64_t max_term_bytes = uint64_t{1} << 20;
constexpr unsigned max_term_depth = 8;

/// The tags of Erlang's external term format that occur in sequences.
enum Tag : uint8_t {
  compressed = 80,
  small_integer = 97,
  integer = 98,
  atom = 100,
  small_tuple = 104,
  nil = 106,
  byte_list = 107,
  list = 108,
  binary = 109,
  small_big = 110,
  small_atom = 115,
  utf8_atom = 118,
  small_utf8_atom = 119,
  version = 131,
};

/// A number, the text of an atom or binary, or the items of a tuple or list.
struct Term {
  uint64_t number = 0;
  std::string_view text;
  std::vector<Term> items;
};

Error unreadable() { return bad_request("This is no sequence of CouchDB's."); }

uint64_t big_endian(ByteReader& reader, size_t size) {
  uint64_t value = 0;
  for (const char byte : reader.bytes(size)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

uint64_t read_big(ByteReader& reader) {
  const size_t size = reader.byte();
  if (reader.byte() != 0 || size > sizeof(uint64_t)) throw unreadable();
  uint64_t value = 0;
  for (size_t index = 0; index < size; ++index) value |= uint64_t{reader.byte()} << (8 * index);
  return value;
}

Term read_term(ByteReader& reader, unsigned depth) {
  if (depth > max_term_depth) throw unreadable();
  const uint8_t tag = reader.byte();
  switch (tag) {
    case small_integer:
    case integer:
      return {.number = big_endian(reader, tag == integer ? 4 : 1)};
    case small_big:
      return {.number = read_big(reader)};
    case small_atom:
    case small_utf8_atom:
      return {.text = reader.bytes(reader.byte())};
    case atom:
    case utf8_atom:
    case byte_list:
    case binary:
      return {.text = reader.bytes(big_endian(reader, tag == binary ? 4 : 2))};
    case nil:
      return {};
    case small_tuple:
    case list: {
      Term term;
      for (uint64_t left = big_endian(reader, tag == list ? 4 : 1); left > 0; --left)
        term.items.push_back(read_term(reader, depth + 1));
      if (tag == list && reader.byte() != nil) throw unreadable();
      return term;
    }
    default:
      throw unreadable();
  }
}

/// A list of {Node, [First, Last], Seq}, where Seq is {Number, FileUuid, EpochNode}. A shard that the reader
/// has not started on has a bare number, which names no file and so counts for nothing.
FeedPosition read_shards(std::string_view bytes) {
  ByteReader reader(bytes);
  FeedPosition position;
  for (const Term& shard : read_term(reader, 0).items) {
    if (shard.items.size() != 3) throw unreadable();
    const std::vector<Term>& range = shard.items[1].items;
    const std::vector<Term>& sequence = shard.items[2].items;
    if (range.size() != 2 || sequence.size() < 2 || sequence[1].text.empty()) continue;
    position[concat(shard.items[0].text, '/', range[0].number, '-', range[1].number, '/', sequence[1].text)] =
        sequence[0].number;
  }
  return position;
}

FeedPosition read_couchdb_position(std::string_view base64) {
  const std::string bytes = from_base64url(base64).value_or("");
  ByteReader reader(bytes);
  if (reader.byte() != version) throw unreadable();
  if (!reader.rest().starts_with(static_cast<char>(compressed))) return read_shards(reader.rest());
  reader.byte();
  const uint64_t size = big_endian(reader, 4);
  if (size > max_term_bytes) throw unreadable();
  return read_shards(inflate_zlib(reader.rest(), size));
}

}  // namespace

FeedPosition parse_feed_position(std::string_view sequence) {
  if (sequence.size() > 2 && sequence.starts_with('"') && sequence.ends_with('"'))
    sequence = sequence.substr(1, sequence.size() - 2);
  const size_t hyphen = sequence.find('-');
  const std::optional<uint64_t> number = parse_integer(sequence.substr(0, hyphen));
  if (!number || hyphen == std::string_view::npos) return {};
  const std::string_view origin = sequence.substr(hyphen + 1);
  if (origin.find_first_not_of("0123456789abcdef") == std::string_view::npos)
    return {{std::string(origin), *number}};
  try {
    return read_couchdb_position(origin);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace coppice
