#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace coppice {

class JsonWriter;

/// One thing that is wrong with a database.
struct Fault {
  /// "store", "tree", "body", "change", "conflict_index", "access_index", "count", "attachment" or "index".
  std::string part;
  /// The document that it concerns, or empty.
  std::string id;
  std::string problem;

  void write_json(JsonWriter& writer) const;
};

/// What a check has looked at, and what it found.
struct CheckReport {
  /// More are counted but not listed.
  static constexpr size_t max_listed_faults = 1000;

  /// Deleted ones too.
  uint64_t documents = 0;
  /// Those that have a body.
  uint64_t revisions = 0;
  uint64_t attachments = 0;
  /// Those among them that were left on a server, which is no fault.
  uint64_t attachments_elsewhere = 0;
  uint64_t indexes = 0;
  uint64_t fault_count = 0;
  std::vector<Fault> faults;

  void add(Fault fault);
  /// Adds a fault if the database's own count of `what` is not the number found.
  void expect_count(std::string_view what, uint64_t recorded, uint64_t found);
  void write_json(JsonWriter& writer) const;
};

}  // namespace coppice
