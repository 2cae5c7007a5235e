#include "database/merge/values.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "views/reduce/decimal.hpp"

namespace coppice {
namespace {

constexpr size_t entries_worth_indexing = 32;

void append_canonical(std::string& out, JsonView value) {
  if (value.is_object()) {
    std::vector<JsonMember> members;
    for (const JsonMember& member : value.members()) members.push_back(member);
    std::sort(members.begin(), members.end(), [](const JsonMember& one, const JsonMember& other) {
      return one.key.text() < other.key.text();
    });
    out += '{';
    for (const JsonMember& member : members) {
      append_canonical(out += member.key.text(), member.value);
      out += ',';
    }
    out += '}';
  } else if (value.is_array()) {
    out += '[';
    for (const JsonView element : value.elements()) {
      append_canonical(out, element);
      out += ',';
    }
    out += ']';
  } else if (value.is_number() && !is_unknown(value)) {
    Decimal(value).append_to(out);
  } else {
    out += value.text();
  }
}

}  // namespace

std::string unknown_value(uint64_t number) { return concat('?', number); }

std::string canonical_text(JsonView value) {
  std::string text;
  append_canonical(text, value);
  return text;
}

bool same_value(JsonView one, JsonView other) {
  if (one.text() == other.text()) return true;
  return one.type() == other.type() && !one.is_string() && canonical_text(one) == canonical_text(other);
}

std::string path_step(JsonView key) {
  std::string step;
  for (const char character : key.string()) {
    if (character == '.') step += '\\';
    step += character;
  }
  return step;
}

KeyedValues::KeyedValues(JsonView object) {
  if (object.members().empty()) return;
  entries_.reserve(entries_worth_indexing);
  for (const JsonMember& member : object.members()) entries_.push_back({member.key.text(), member.value});
}

bool KeyedValues::add(std::string_view key, JsonView value) {
  if (find(key).exists()) return false;
  entries_.push_back({key, value});
  return true;
}

JsonView KeyedValues::find(std::string_view key, size_t likely_place) const {
  if (likely_place < entries_.size() && entries_[likely_place].key == key)
    return entries_[likely_place].value;
  if (entries_.size() < entries_worth_indexing) {
    for (const Entry& entry : entries_) {
      if (entry.key == key) return entry.value;
    }
    return {};
  }
  for (size_t at = index_.size(); at < entries_.size(); ++at)
    index_.emplace(entries_[at].key, entries_[at].value);
  const auto found = index_.find(key);
  return found == index_.end() ? JsonView() : found->second;
}

}  // namespace coppice
