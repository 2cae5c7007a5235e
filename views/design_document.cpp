#include "views/design_document.hpp"

#include <algorithm>
#include <array>

#include "engine/document_json.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// As in CouchDB 3.5. Every stored reduction holds this many values.
constexpr uint64_t max_ranked_values = 100;

/// In the order of FunctionGroup.
constexpr std::array<std::string_view, 4> group_names = {"filters", "updates", "shows", "lists"};

Error invalid(std::string reason) { return {"invalid_design_doc", std::move(reason)}; }

struct FieldType {
  std::string_view name;
  JsonType type;
  JsonType other_type = JsonType::missing;
};

constexpr FieldType an_object{"object", JsonType::object};
constexpr FieldType a_string{"string", JsonType::string};
constexpr FieldType a_boolean{"boolean", JsonType::boolean};
constexpr FieldType a_function{"string or object", JsonType::string, JsonType::object};
constexpr FieldType rewrite_rules{"array or string", JsonType::array, JsonType::string};

/// A value with the path that errors call it by.
struct Field {
  JsonView value;
  std::string path;

  /// The member, which may be missing, but must not be of another type.
  Field member(std::string_view name, const FieldType& wanted) const {
    return child(name, value[name], wanted);
  }

  Field child(std::string_view name, JsonView child_value, const FieldType& wanted) const {
    Field field{child_value, path.empty() ? std::string(name) : concat(path, '.', name)};
    const JsonType type = child_value.type();
    if (child_value.exists() && type != wanted.type && type != wanted.other_type) {
      throw invalid(concat('`', field.path, "` field must have ", wanted.name, " type"));
    }
    return field;
  }
};

void check_functions(const Field& root) {
  for (const std::string_view name : group_names) {
    const Field group = root.member(name, an_object);
    for (const JsonMember& function : group.value.members()) {
      group.child(function.key.string(), function.value, a_function);
    }
  }
  root.member("rewrites", rewrite_rules);
}

void read_options(const Field& root, DesignDocument& design) {
  const Field options = root.member("options", an_object);
  design.options = Json(options.value);
  design.include_design = options.member("include_design", a_boolean).value.is_true();
  design.local_seq = options.member("local_seq", a_boolean).value.is_true();
  const JsonView partitioned = options.member("partitioned", a_boolean).value;
  if (partitioned.exists()) design.partitioned = partitioned.is_true();
  design.auto_update = !root.value["autoupdate"].is_false();
}

/// CouchDB ignores whatever follows the name of one of its older reductions.
std::string_view builtin_name(std::string_view source) {
  for (const std::string_view name : {"_sum", "_count", "_stats", "_approx_count_distinct"}) {
    if (source.starts_with(name)) return name;
  }
  return source;
}

ViewDefinition read_view(std::string name, const Field& view, const FieldType& map_type) {
  const JsonView map = view.member("map", map_type).value;
  std::string reduce = view.member("reduce", a_string).value.string();
  view.member("options", an_object);
  if (!map.exists()) throw invalid(concat("View `", name, "` must contain map function"));
  if (trim(reduce).starts_with('_')) {
    reduce = std::string(builtin_name(trim(reduce)));
    if (!is_builtin_reduce(reduce))
      throw invalid(concat('`', reduce, "` is not a supported reduce function."));
  }
  return {
      .name = std::move(name), .map = map.string(), .reduce = std::move(reduce), .json = Json(view.value)};
}

void read_views(const Field& root, DesignDocument& design) {
  const Field views = root.member("views", an_object);
  for (const JsonMember& member : views.value.members()) {
    std::string name = member.key.string();
    const Field view = views.child(name, member.value, an_object);
    if (name == "lib") {
      design.lib = Json(view.value);
    } else {
      design.views.push_back(read_view(std::move(name), view, design.is_mango() ? an_object : a_string));
      const JsonView own = view.value["options"]["collation"];
      const bool is_raw = (own.exists() ? own : design.options["collation"]).text() == R"("raw")";
      if (is_raw) design.views.back().collation = Collation::raw;
    }
  }
  design.views_signature = to_hex(digest(DigestKind::sha256, concat(design.language, '\0', views.value.text(),
                                                                    '\0', design.options.text()))
                                      .substr(0, 16));
}

}  // namespace

DesignDocument DesignDocument::parse(const Document& document) {
  DesignDocument design{.id = document.id, .rev = document.rev()};
  const Field root{JsonView::trusted(document.body), ""};
  check_functions(root);
  const JsonView language = root.member("language", a_string).value;
  if (language.exists()) design.language = to_lower(language.string());
  read_options(root, design);
  design.validate_doc_update = root.member("validate_doc_update", a_string).value.string();
  read_views(root, design);
  design.json = std::make_shared<const Json>(document_json(document));
  return design;
}

const ViewDefinition* DesignDocument::find_view(std::string_view view_name) const {
  const auto found = std::find_if(views.begin(), views.end(),
                                  [&](const ViewDefinition& view) { return view.name == view_name; });
  return found == views.end() ? nullptr : &*found;
}

std::string DesignDocument::function(FunctionGroup group, std::string_view function_name) const {
  const std::string_view group_name = group_names[static_cast<size_t>(group)];
  const JsonView functions = (*json)[group_name];
  const JsonView source = functions[function_name];
  if (!source.is_string()) {
    throw not_found(concat("missing json key: ", functions.exists() ? function_name : group_name));
  }
  return source.string();
}

bool is_builtin_reduce(std::string_view name) {
  for (const std::string_view prefix : {"_top_", "_bottom_"}) {
    if (!name.starts_with(prefix)) continue;
    const uint64_t count = parse_integer(name.substr(prefix.size())).value_or(0);
    return count >= 1 && count <= max_ranked_values;
  }
  return name == "_sum" || name == "_count" || name == "_stats" || name == "_approx_count_distinct" ||
         name == "_first" || name == "_last";
}

}  // namespace coppice
