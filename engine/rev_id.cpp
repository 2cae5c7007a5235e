#include "engine/rev_id.hpp"

#include <algorithm>
#include <functional>

#include "support/bytes.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/json_writer.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// Leaves room for the form bit when stored, and for edits after it, and JavaScript can still count to it.
constexpr uint64_t max_generation = uint64_t{1} << 53;
/// Hashes are 32 digits long, or 64 at most, and every row of a feed repeats one.
constexpr size_t max_hash_bytes = 1024;

bool is_possible(uint64_t generation, std::string_view hash) {
  return generation <= max_generation && hash.size() <= max_hash_bytes;
}

}  // namespace

RevId::RevId(uint64_t generation, std::string_view hash) : generation_(generation), form_(Form::packed) {
  if (!is_possible(generation, hash)) throw bad_request("Invalid rev format");
  if (hash.size() == 2 * packed_.size() && decode_hex(hash, packed_.data())) return;
  form_ = Form::text;
  text_ = std::make_shared<const std::string>(hash);
}

RevId RevId::from_digest(uint64_t generation, std::string_view digest) {
  // No peer could parse it, so it would stop every replication that met it.
  if (generation > max_generation) throw bad_request("A revision's generation is too high.");
  RevId rev;
  rev.generation_ = generation;
  rev.form_ = Form::packed;
  digest.copy(rev.packed_.data(), rev.packed_.size());
  return rev;
}

RevId RevId::parse(std::string_view text) {
  const size_t hyphen = text.find('-');
  const auto generation = parse_integer(text.substr(0, hyphen));
  if (hyphen == std::string_view::npos || !generation || !is_utf8(text))
    throw bad_request("Invalid rev format");
  return {*generation, text.substr(hyphen + 1)};
}

std::string RevId::str() const {
  std::string text;
  append_to(text);
  return text;
}

void RevId::append_to(std::string& out) const {
  if (empty()) return;
  append_text(out, generation_);
  out += '-';
  if (text_) {
    out += *text_;
  } else {
    append_hex(out, hash_bytes());
  }
}

void RevId::write_json(JsonWriter& writer) const {
  if (text_) {
    writer.value(str());
    return;
  }
  std::string& out = writer.next_value();
  out += '"';
  append_to(out);
  out += '"';
}

void RevId::write_hash_json(JsonWriter& writer) const {
  if (text_) {
    writer.value(*text_);
    return;
  }
  std::string& out = writer.next_value();
  out += '"';
  append_hex(out, hash_bytes());
  out += '"';
}

void RevId::encode(std::string& out) const {
  put_varint(out, generation_ << 1 | (text_ ? 1 : 0));
  if (text_) {
    put_sized(out, *text_);
  } else {
    out += hash_bytes();
  }
}

RevId RevId::decode(ByteReader& reader) {
  const uint64_t tagged = reader.varint();
  const bool is_text = (tagged & 1) != 0;
  const std::string_view hash = is_text ? reader.sized() : reader.bytes(16);
  if (!is_possible(tagged >> 1, hash)) throw corruption("A stored revision is impossible.");
  return is_text ? RevId(tagged >> 1, hash) : from_digest(tagged >> 1, hash);
}

std::strong_ordering RevId::operator<=>(const RevId& other) const {
  if (generation_ != other.generation_) return generation_ <=> other.generation_;
  if (const int order = hash_bytes().compare(other.hash_bytes()); order != 0) return order <=> 0;
  return form_ <=> other.form_;
}

size_t RevId::Hash::operator()(const RevId& rev) const noexcept {
  return std::hash<std::string_view>()(rev.hash_bytes()) + rev.generation_;
}

}  // namespace coppice
