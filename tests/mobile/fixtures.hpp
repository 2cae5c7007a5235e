#pragma once

#include <catch2/catch.hpp>
#include <mutex>
#include <vector>

#include "mobile/include/coppice.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/temp_folder.hpp"

// Catch2 would take a value for a range.
template <>
struct Catch::StringMaker<coppice::Value> {
  static std::string convert(const coppice::Value& value) { return serialize(value); }
};

namespace coppice {

inline Value json(const std::string& text) { return boost::json::parse(text); }
inline std::string text(const Value& value) { return std::string(value.as_string()); }

inline std::string failure_of(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.name();
  }
  return "no error";
}

/// One member of each row.
inline Value column(const boost::json::array& rows, std::string_view name) {
  boost::json::array values;
  for (const Value& row : rows) values.push_back(row.at(name));
  return values;
}

/// Keeps what a listener hears.
class Heard {
 public:
  Listener listener() {
    return [this](const Value& news) {
      const std::lock_guard lock(mutex_);
      all_.push_back(news);
    };
  }

  /// Waits until the latest news has `expected` at the JSON pointer `path`.
  bool ends_with(const char* path, const Value& expected) {
    return eventually([&] {
      const std::lock_guard lock(mutex_);
      std::error_code absent;
      const Value* const found = all_.empty() ? nullptr : all_.back().find_pointer(path, absent);
      return found != nullptr && *found == expected;
    });
  }

 private:
  std::mutex mutex_;
  std::vector<Value> all_;
};

/// Gives `id` the two live leaves 2-a and 2-b.
inline void make_conflict(const Database& db, const std::string& id) {
  const auto revision = [&](int start, const Value& ids, const char* guest) {
    return Value{{"_id", id}, {"_revisions", {{"start", start}, {"ids", ids}}}, {"guest", guest}};
  };
  db.put_many({revision(1, json(R"(["r"])"), "none"), revision(2, json(R"(["a","r"])"), "Ann"),
               revision(2, json(R"(["b","r"])"), "Bob")},
              {{"new_edits", false}});
}

inline std::string read_all(const AttachmentReader& reader) {
  std::string bytes;
  char piece[5000];
  while (const size_t count = reader.read(piece, sizeof piece)) bytes.append(piece, count);
  return bytes;
}

}  // namespace coppice
