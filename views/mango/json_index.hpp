#pragma once

#include <optional>
#include <string>
#include <vector>

#include "views/design_document.hpp"
#include "views/mango/options.hpp"
#include "views/mango/selector.hpp"

namespace coppice::mango {

/// An index, as a view of a design document whose language is "query":
///
///     {"map": {"fields": {"year": "asc"}, "partial_filter_selector": {}}, "reduce": "_count", "options":
///     {…}}
///
/// Its key is the array of those fields, and it leaves out documents that lack any of them.
struct JsonIndex {
  std::string design_id;
  std::string name;
  std::vector<FieldPath> columns;
  /// If there is one, the index holds only the documents that match it.
  std::optional<Selector> filter;
  bool partitioned = false;
  /// The view's `map`.
  Json map;
  /// Hex digits of a hash over all that decides its rows.
  std::string signature;

  /// Nothing if the view is not an index that we can use.
  static std::optional<JsonIndex> parse(const DesignDocument& design, const ViewDefinition& view,
                                        bool database_is_partitioned);

  /// Replaces `key` with the document's. False if it has no row. `extra_members` is as in DocumentFormat.
  bool make_key(const Document& document, std::string_view extra_members, std::string& key) const;
  /// As `GET /db/_index` lists it.
  void write_json(JsonWriter& writer) const;
};

/// How `GET /db/_index` lists the order by id that every database has.
JsonView all_docs_index_json();

/// The body of `POST /db/_index`.
struct IndexRequest {
  std::string design_id;
  std::string name;
  /// What to store under `name` in the design document's `views`.
  Json view;
  std::optional<bool> partitioned;

  /// Names that were not given are made from the rest, so that asking twice makes one index.
  static IndexRequest parse(JsonView body);
};

}  // namespace coppice::mango
