#include "replicator/stream/columns.hpp"

#include <algorithm>
#include <array>

#include "support/encoding.hpp"
#include "support/error.hpp"

namespace coppice::replication {
namespace {

/// Each stands for text that is in a column. JSON has these bytes only as escapes.
enum Mark : uint8_t { no_mark, hex_mark, uuid_mark, prose_mark };

constexpr size_t packed_bytes = 16;
constexpr size_t hex_digits = 2 * packed_bytes;
constexpr std::array<size_t, 4> uuid_dashes = {8, 13, 18, 23};
/// Shorter strings are mostly names and codes, which repeat along with the keys around them.
constexpr size_t shortest_prose = 32;

bool pack_hex(std::string_view text, std::string& packed) {
  std::array<char, packed_bytes> bytes{};
  const auto is_upper = [](char digit) { return digit >= 'A' && digit <= 'F'; };
  if (!decode_hex(text, bytes.data()) || std::any_of(text.begin(), text.end(), is_upper)) return false;
  packed.append(bytes.data(), bytes.size());
  return true;
}

Mark pack(std::string_view text, std::string& packed) {
  if (text.size() == hex_digits) return pack_hex(text, packed) ? hex_mark : no_mark;
  const auto is_dash = [&](size_t place) { return text[place] == '-'; };
  if (text.size() != hex_digits + uuid_dashes.size() ||
      !std::all_of(uuid_dashes.begin(), uuid_dashes.end(), is_dash))
    return no_mark;
  std::array<char, hex_digits + uuid_dashes.size()> digits{};
  const char* const end = std::remove_copy(text.begin(), text.end(), digits.data(), '-');
  return end == digits.data() + hex_digits && pack_hex({digits.data(), hex_digits}, packed) ? uuid_mark
                                                                                            : no_mark;
}

void unpack(uint8_t mark, ByteReader& packed, std::string& out) {
  if (mark != hex_mark && mark != uuid_mark) throw corruption("There is no such mark.");
  const size_t start = out.size();
  append_hex(out, packed.bytes(packed_bytes));
  if (mark == hex_mark) return;
  for (const size_t dash : uuid_dashes) out.insert(start + dash, 1, '-');
}

}  // namespace

void ColumnWriter::put_id(std::string& record, std::string_view id) {
  const Mark mark = pack(id, packed);
  if (mark == no_mark) return put_sized(record, id);
  record += '\0';
  record += static_cast<char>(mark);
}

// Whatever lies between two quotes can move, so there is no need to tell strings from the rest.
void ColumnWriter::put_json(std::string& record, std::string_view json) {
  size_t copied = 0;
  for (size_t start = json.find('"') + 1, end = 0; start > 0; start = end + 1) {
    end = json.find('"', start);
    if (end == std::string_view::npos || end - start < shortest_prose) continue;
    const std::string_view text = json.substr(start, end - start);
    const Mark mark = pack(text, packed);
    if (mark == no_mark) prose.append(text).append(1, '"');
    record.append(json.substr(copied, start - copied))
        .append(1, static_cast<char>(mark == no_mark ? prose_mark : mark));
    copied = end;
  }
  record.append(json.substr(copied)).append(1, static_cast<char>(no_mark));
}

std::string ColumnReader::take_id(ByteReader& record) {
  std::string id(record.sized());
  if (id.empty()) unpack(record.byte(), packed, id);
  return id;
}

void ColumnReader::take_json(ByteReader& record, std::string& json) {
  json.clear();
  for (;;) {
    const std::string_view rest = record.rest();
    const auto is_mark = [](char byte) { return static_cast<uint8_t>(byte) <= prose_mark; };
    json += record.bytes(std::find_if(rest.begin(), rest.end(), is_mark) - rest.begin());
    const uint8_t mark = record.byte();
    if (mark == no_mark) return;
    if (mark == prose_mark) {
      json += prose.bytes(prose.rest().find('"'));
      prose.byte();
    } else {
      unpack(mark, packed, json);
    }
  }
}

}  // namespace coppice::replication
