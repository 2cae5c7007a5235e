#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"
#include "support/text.hpp"

namespace coppice {

/// Appends `text` quoted and escaped. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& out, std::string_view text);
bool needs_json_escapes(std::string_view text);

/// Appends normal-form JSON to a string, and puts in the commas.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(&out) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(std::nullptr_t);
  JsonWriter& value(bool flag);
  /// The shortest text that reads back the same; null for NaN and the infinities.
  JsonWriter& value(double number);
  /// The missing value is written as null.
  JsonWriter& value(JsonView json);
  template <std::integral Integer>
  JsonWriter& value(Integer number) {
    append_text(next_value(), number);
    return *this;
  }
  template <class Item>
  JsonWriter& value(const std::vector<Item>& items) {
    begin_array();
    for (const Item& item : items) value(item);
    return end_array();
  }
  /// Any type with `void write_json(JsonWriter&) const`.
  template <class Value>
    requires requires(const Value& item, JsonWriter& writer) { item.write_json(writer); }
  JsonWriter& value(const Value& item) {
    item.write_json(*this);
    return *this;
  }

  template <class Value>
  JsonWriter& field(std::string_view name, const Value& item) {
    return key(name).value(item);
  }
  /// Copies a member of another object.
  JsonWriter& field(const JsonMember& member);

  /// The string to append exactly one value to, for values that are written by other means.
  std::string& next_value() {
    if (needs_comma_) *out_ += ',';
    needs_comma_ = true;
    return *out_;
  }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);

  std::string* out_;
  bool needs_comma_ = false;
};

/// Anything that JsonWriter::value takes.
template <class Value>
Json to_json(const Value& value) {
  std::string text;
  JsonWriter(text).value(value);
  return Json::trusted(std::move(text));
}

struct JsonField {
  template <class Value>
  JsonField(std::string_view field_name, const Value& field_value)
      : name(field_name), value(to_json(field_value)) {}

  std::string_view name;
  Json value;
};

/// A small object, written in place: `json_object({{"ok", true}, {"id", id}})`.
Json json_object(std::initializer_list<JsonField> fields);

}  // namespace coppice
