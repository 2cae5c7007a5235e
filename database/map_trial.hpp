#pragma once

#include <optional>
#include <string>
#include <vector>

#include "database/database.hpp"

// Trying a map function on a database's documents. It saves nothing and builds no index, and it stops after
// a page of rows or about a second, however large the database. docs/views.md gives its JSON.
namespace coppice {

struct TrialRow {
  std::string id;
  Json key;
  Json value;

  void write_json(JsonWriter& writer) const;
};

/// A document for which the function threw, which a view would leave out.
struct TrialFailure {
  std::string id;
  std::string reason;

  void write_json(JsonWriter& writer) const;
};

struct MapTrial {
  /// Of the documents examined, in the order that a view would give them.
  std::vector<TrialRow> rows;
  uint64_t examined = 0;
  uint64_t failed = 0;
  /// The first few.
  std::vector<TrialFailure> failures;
  /// The id to go on from, unless every document was examined.
  std::optional<std::string> next;

  void write_json(JsonWriter& writer) const;
};

/// For the database's admins, who could as well save the function. `request` has `map`, and perhaps `limit`,
/// `start_id`, and a design document's `lib` and `options`. Throws Error "bad_request", "invalid_design_doc",
/// or "compilation_error".
MapTrial try_map(const Database& database, JsonView request);

}  // namespace coppice
