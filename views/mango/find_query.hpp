#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/database_state.hpp"
#include "views/mango/options.hpp"
#include "views/mango/projection.hpp"
#include "views/mango/selector.hpp"

namespace coppice::mango {

/// Where a page of results ended. To clients it is opaque text.
struct Bookmark {
  /// The start of the signature of the index that was read, or empty for the order by id.
  std::string index;
  /// The last result's IndexRow::position, or its id.
  std::string position;

  /// Throws Error "invalid_bookmark".
  static Bookmark parse(JsonView json);
  static std::string index_tag(std::string_view signature);
  std::string text() const;
};

/// The body of `_find` or `_explain`, under CouchDB's names.
struct FindQuery {
  static constexpr uint64_t default_limit = 25;

  Selector selector;
  Sort sort;
  Projection projection;
  /// `fields` as it was given, if it was.
  Json fields;
  uint64_t limit = default_limit;
  uint64_t skip = 0;
  std::optional<Bookmark> bookmark;
  /// Nothing, a design document's name, or that and an index's.
  std::vector<std::string> use_index;
  std::optional<std::string> partition;
  bool conflicts = false;
  /// Off, the index is read as it stands.
  bool update = true;
  /// As in ViewQuery.
  std::optional<DatabaseState> as_of;
  bool execution_stats = false;
  /// These are for clusters. They change what is reported, but never the result.
  uint64_t r = 1;
  bool stable = false;
  bool stale = false;

  /// Throws an Error that names the option at fault.
  static FindQuery parse(JsonView body);
};

}  // namespace coppice::mango
