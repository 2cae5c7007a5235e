#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/json.hpp"

// Comparing the values of two revisions. An editor may write 1.0 back as 1, or an object's members in another
// order, without having changed them.
namespace coppice {

/// Stands, in a base that was itself merged from several, for a field that they clash on. It is not JSON, so
/// it equals no value of any document, and only the same `number` gives the same one.
std::string unknown_value(uint64_t number);
inline bool is_unknown(JsonView value) { return value.text().starts_with('?'); }

/// Equal for equal values, and for those alone.
std::string canonical_text(JsonView value);
bool same_value(JsonView one, JsonView other);

/// A member's name as a step of a field's path, with its dots escaped.
std::string path_step(JsonView key);

/// Values in an order, each under a key: the members of an object, or the elements of an array by some name.
class KeyedValues {
 public:
  struct Entry {
    std::string_view key;
    JsonView value;
  };

  KeyedValues() = default;
  /// The keys are JSON strings. Anything but an object has none.
  explicit KeyedValues(JsonView object);

  /// `key` must outlive this. False, having added nothing, if it is taken.
  bool add(std::string_view key, JsonView value);
  const std::vector<Entry>& entries() const { return entries_; }
  /// Missing if there is none. Quickest if it is at `likely_place`.
  JsonView find(std::string_view key, size_t likely_place = 0) const;

 private:
  std::vector<Entry> entries_;
  /// The first so many of a long list.
  mutable std::unordered_map<std::string_view, JsonView> index_;
};

}  // namespace coppice
