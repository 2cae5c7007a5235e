#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// JSON is parsed once, on the way in, into *normal form*: valid UTF-8, no white space, no duplicate
// keys (the last wins), only the escapes that JSON requires, and numbers exactly as they were written.
// From then on it stays text, read in place through JsonView and spliced into replies. So validation,
// storage and scripts cannot disagree about a value, and no number passes through a double.
namespace coppice {

inline constexpr size_t max_json_depth = 512;

enum class JsonType { missing, null, boolean, number, string, array, object };

struct JsonMember;
template <class Item>
class JsonItems;

/// A value inside normal-form text that someone else owns. Asking a value for what it is not gives an
/// empty answer rather than an error, so look-ups chain: `doc["a"]["b"].integer()`.
class JsonView {
 public:
  /// The missing value.
  JsonView() = default;
  /// `normal_form` must come from Json::parse, JsonWriter or storage. It is not checked again.
  static JsonView trusted(std::string_view normal_form) { return JsonView(normal_form); }

  JsonType type() const;
  bool exists() const { return !text_.empty(); }
  bool is_null() const { return text_.starts_with('n'); }
  bool is_true() const { return text_.starts_with('t'); }
  bool is_false() const { return text_.starts_with('f'); }
  bool is_boolean() const { return is_true() || is_false(); }
  bool is_number() const { return type() == JsonType::number; }
  bool is_string() const { return text_.starts_with('"'); }
  bool is_array() const { return text_.starts_with('['); }
  bool is_object() const { return text_.starts_with('{'); }

  /// The value as JSON. Equal strings have equal text.
  std::string_view text() const { return text_; }

  /// A string's characters, unescaped.
  std::string string() const;
  /// The same without a copy: `scratch` is used only if the string has escapes.
  std::string_view string(std::string& scratch) const;
  /// A number written as plain digits that fits.
  std::optional<int64_t> integer() const;
  /// The nearest double, or 0.
  double number() const;

  /// An object's member. It scans, so read many members in one pass with members().
  JsonView operator[](std::string_view key) const;
  JsonItems<JsonMember> members() const;
  JsonItems<JsonView> elements() const;
  /// Counts members or elements, by scanning.
  size_t size() const;

 private:
  explicit JsonView(std::string_view text) : text_(text) {}

  std::string_view text_;
};

struct JsonMember {
  JsonView key;
  JsonView value;

  /// The key between its quotes, still escaped: right for comparing with a name that needs no escapes.
  std::string_view raw_name() const { return key.text().substr(1, key.text().size() - 2); }
};

/// Cuts the first item, and its comma, off the inside of an array or object.
void take_json_item(std::string_view& rest, JsonView& element);
void take_json_item(std::string_view& rest, JsonMember& member);

/// The members of an object or the elements of an array, for a range-based `for`.
template <class Item>
class JsonItems {
 public:
  struct End {};
  class Iterator {
   public:
    explicit Iterator(std::string_view inside) : rest_(inside) { ++*this; }
    const Item& operator*() const { return item_; }
    const Item* operator->() const { return &item_; }
    Iterator& operator++() {
      done_ = rest_.empty();
      if (!done_) take_json_item(rest_, item_);
      return *this;
    }
    bool operator==(End /*end*/) const { return done_; }

   private:
    std::string_view rest_;
    Item item_;
    bool done_ = false;
  };

  explicit JsonItems(std::string_view inside) : inside_(inside) {}
  Iterator begin() const { return Iterator(inside_); }
  End end() const { return {}; }
  bool empty() const { return inside_.empty(); }

 private:
  std::string_view inside_;
};

/// A value that owns its text. Views of it die when it is moved or destroyed.
class Json {
 public:
  /// The missing value.
  Json() = default;
  explicit Json(JsonView view) : text_(view.text()) {}

  /// The one way in for JSON from outside. Throws Error "bad_request" for bad syntax or UTF-8, half a
  /// surrogate pair, a number past the range of a double, or nesting deeper than max_json_depth.
  static Json parse(std::string_view text);
  static std::optional<Json> try_parse(std::string_view text);
  /// See JsonView::trusted.
  static Json trusted(std::string normal_form);

  JsonView view() const { return JsonView::trusted(text_); }
  operator JsonView() const { return view(); }
  JsonView operator[](std::string_view key) const { return view()[key]; }
  bool exists() const { return !text_.empty(); }

  const std::string& text() const& { return text_; }
  std::string text() && { return std::move(text_); }

  bool operator==(const Json&) const = default;

 private:
  std::string text_;
};

}  // namespace coppice
