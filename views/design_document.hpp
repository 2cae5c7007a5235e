#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/document.hpp"
#include "support/json.hpp"
#include "views/collation.hpp"

namespace coppice {

struct ViewDefinition {
  std::string name;
  /// JavaScript. Empty for a Mango index.
  std::string map;
  /// JavaScript, the name of a built-in reduction such as "_sum", or empty.
  std::string reduce;
  /// The view's whole object, with its `options`. A Mango index is defined by this alone.
  Json json;
  /// From the view's `options`, or else the design document's.
  Collation collation = Collation::unicode;

  bool has_builtin_reduce() const { return reduce.starts_with('_'); }
};

/// The groups of named functions in a design document.
enum class FunctionGroup { filters, updates, shows, lists };

/// A design document whose fields have the right types. ScriptPool::check says whether its code compiles.
struct DesignDocument {
  static constexpr std::string_view javascript = "javascript";
  static constexpr std::string_view mango = "query";

  /// With its "_design/".
  std::string id;
  RevId rev;
  /// The whole document, `_id` and `_rev` too. Compiled functions are cached under its address, so each
  /// parse has globals of its own.
  std::shared_ptr<const Json> json;
  /// In lower case. Running a function in any but `javascript` throws Error "unknown_query_language".
  std::string language{javascript};

  /// In the order written, without `lib`.
  std::vector<ViewDefinition> views;
  /// `views.lib`, the modules that map functions may require. It may be missing.
  Json lib;
  /// Hex digits of a hash over the language, the views, `lib` and the options.
  std::string views_signature;
  /// Empty if there is none.
  std::string validate_doc_update;

  /// The `options` object, which may be missing, and what it says.
  Json options;
  bool include_design = false;
  bool local_seq = false;
  std::optional<bool> partitioned;
  /// False if `autoupdate` is: the indexes are then brought up to date only by queries.
  bool auto_update = true;

  /// Throws Error "invalid_design_doc".
  static DesignDocument parse(const Document& document);

  /// The id without its "_design/".
  std::string_view name() const { return std::string_view(id).substr(design_prefix.size()); }
  bool is_mango() const { return language == mango; }
  /// Null if there is none.
  const ViewDefinition* find_view(std::string_view view_name) const;
  /// A function's source. Throws Error "not_found".
  std::string function(FunctionGroup group, std::string_view function_name) const;
};

/// Whether `name` is `_sum`, `_count`, `_stats`, `_approx_count_distinct`, `_first`, `_last`, or `_top_N` or
/// `_bottom_N` with N from 1 to 100.
bool is_builtin_reduce(std::string_view name);

}  // namespace coppice
