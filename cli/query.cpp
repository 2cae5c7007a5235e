#include "cli/commands.hpp"
#include "cli/data/databases.hpp"
#include "cli/formats/listing.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"
#include "views/mango/projection.hpp"

namespace coppice::cli {
namespace {

/// The most that CouchDB gives. Its default for a selector is 25.
constexpr uint64_t no_limit = uint64_t{1} << 28;

struct QueryArguments : CommonArguments {
  std::optional<std::string> query;
  std::optional<std::string> selector;
  std::optional<std::string> format;
  std::vector<std::string> fields;
  std::optional<uint64_t> limit;
  std::optional<uint64_t> skip;
  bool descending = false;
  std::string partition;
  std::vector<std::string> sort;

  std::optional<std::string> key;
  std::optional<std::string> start;
  std::optional<std::string> end;
  bool group = false;
  std::optional<uint64_t> group_level;
  bool no_reduce = false;
  bool docs = false;

  bool is_view() const { return query && !trim(*query).starts_with('{'); }
};

/// Bare words are strings, so that a name needs no second pair of quotes.
Json key_from(const std::string& text) {
  const bool must_be_json = text.starts_with('[') || text.starts_with('{') || text.starts_with('"');
  return must_be_json ? json_argument(text, "A key that starts so")
                      : Json::try_parse(text).value_or(to_json(text));
}

Json view_options(const QueryArguments& arguments) {
  if (!arguments.sort.empty())
    throw usage_error("A view is in the order of its keys: --sort is for a selector.");
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  if (arguments.key) writer.field("key", key_from(*arguments.key));
  if (arguments.start) writer.field("start_key", key_from(*arguments.start));
  if (arguments.end) writer.field("end_key", key_from(*arguments.end));
  if (arguments.group) writer.field("group", true);
  if (arguments.group_level) writer.field("group_level", *arguments.group_level);
  if (arguments.no_reduce || arguments.docs) writer.field("reduce", false);
  if (arguments.docs) writer.field("include_docs", true);
  if (arguments.descending) writer.field("descending", true);
  if (arguments.limit) writer.field("limit", *arguments.limit);
  if (arguments.skip) writer.field("skip", *arguments.skip);
  writer.end_object();
  return Json::trusted(std::move(text));
}

Json find_request(const QueryArguments& arguments) {
  if (arguments.key || arguments.start || arguments.end || arguments.group || arguments.group_level ||
      arguments.no_reduce || arguments.docs) {
    throw usage_error(
        "--key, --start, --end, --group, --group-level, --no-reduce and --docs are for a view.");
  }
  std::vector<Json> sort;
  for (const std::string& field : arguments.sort)
    sort.push_back(json_object({{field, arguments.descending ? "desc" : "asc"}}));
  if (sort.empty() && arguments.descending) sort.push_back(json_object({{"_id", "desc"}}));

  std::string text;
  JsonWriter writer(text);
  const std::string selector = arguments.query.value_or(arguments.selector.value_or("{}"));
  writer.begin_object().field("selector", json_argument(selector, "A selector")).field("sort", sort);
  if (!arguments.fields.empty()) writer.field("fields", arguments.fields);
  writer.field("limit", arguments.limit.value_or(no_limit));
  writer.field("skip", arguments.skip.value_or(0)).end_object();
  return Json::trusted(std::move(text));
}

/// From "design/view", or from the path in its URL.
std::pair<std::string, std::string> design_and_view(std::string_view name) {
  if (name.starts_with(design_prefix)) name.remove_prefix(design_prefix.size());
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos)
    throw usage_error("Give a view as DESIGN/VIEW, or a selector as JSON.");
  std::string_view view = name.substr(slash + 1);
  if (view.starts_with("_view/")) view.remove_prefix(view.find('/') + 1);
  return {concat(design_prefix, name.substr(0, slash)), std::string(view)};
}

/// Gives the members of a row's `value` and `doc` a column each, such as `value.sum`.
Json flattened(JsonView row) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonMember& member : row.members()) {
    const bool spreads =
        member.value.is_object() && (member.raw_name() == "value" || member.raw_name() == "doc");
    if (!spreads) writer.field(member);
    for (const JsonMember& inner : (spreads ? member.value : JsonView()).members())
      writer.field(concat(member.raw_name(), '.', inner.key.string()), inner.value);
  }
  writer.end_object();
  return Json::trusted(std::move(text));
}

void list_view(Databases& databases, const QueryArguments& arguments, ListingFormat format,
               Listing& listing) {
  const auto [design_id, view] = design_and_view(*arguments.query);
  const Json options = view_options(arguments);
  const mango::Projection projection(to_json(arguments.fields));
  const bool is_tabular = format == ListingFormat::table || format == ListingFormat::csv;
  std::string chosen;
  try {
    databases.open()->query_view(design_id, view, arguments.partition, options, [&](JsonView row) {
      chosen.clear();
      if (!projection.is_whole()) projection.append(chosen, row);
      const JsonView shown = projection.is_whole() ? row : JsonView::trusted(chosen);
      is_tabular ? listing.add(flattened(shown).view()) : listing.add(shown);
    });
  } catch (const Error& error) {
    if (error.name() != "not_found" ||
        !(error.reason().starts_with("missing") || error.reason() == "deleted"))
      throw;
    throw not_found(concat("There is no view ", *arguments.query, '.'));
  }
}

Exit run(const QueryArguments& arguments) {
  if (arguments.query && arguments.selector) throw usage_error("Give QUERY or --selector, not both.");
  const ListingFormat format = listing_format(arguments.format.value_or(arguments.json ? "json" : "table"));
  Listing listing({.format = format, .member = arguments.is_view() ? "rows" : "docs"});
  Databases databases(arguments, Databases::Use::reading);
  if (arguments.is_view()) {
    list_view(databases, arguments, format, listing);
  } else {
    const Json request = find_request(arguments);
    databases.open()->find(arguments.partition, request, [&](JsonView document) { listing.add(document); });
  }
  listing.finish();
  if (format == ListingFormat::table && output_is_terminal())
    print_line(concat('(', counted(listing.size(), "row"), ')'));
  return Exit::success;
}

}  // namespace

Command query_command() {
  const auto arguments = std::make_shared<QueryArguments>();
  return {
      .name = "query",
      .summary = "Run a view or a selector, and print a table",
      .description = "Every row is printed, unless there is a --limit. A key is JSON, or else a plain word.",
      .options = arguments->around({
          {"[QUERY]", &arguments->query,
           "A view as DESIGN/VIEW, or a Mango selector (default: every document)"},
          {"--selector JSON", &arguments->selector, "Another way to give the selector"},
          {"--format table|csv|jsonl|json", &arguments->format, "How to print the rows (default: table)"},
          {"--fields A,B", &arguments->fields, "Only these fields"},
          {"--limit N", &arguments->limit, "At most this many rows"},
          {"--skip N", &arguments->skip, "Pass over this many rows first"},
          {"--descending", &arguments->descending, "In reverse order"},
          {"--partition NAME", &arguments->partition, "Within this partition"},
          {"--sort A,B", &arguments->sort, "Selector: order by these fields, which need an index"},
          {"--key KEY", &arguments->key, "View: only rows with this key"},
          {"--start KEY", &arguments->start, "View: from this key"},
          {"--end KEY", &arguments->end, "View: up to and with this key"},
          {"--group", &arguments->group, "View: reduce each key on its own"},
          {"--group-level N", &arguments->group_level, "View: reduce by the first N elements of the keys"},
          {"--no-reduce", &arguments->no_reduce, "View: list the rows, and do not reduce them"},
          {"--docs", &arguments->docs, "View: list the rows with their documents"},
      }),
      .examples = {{"Show each account's balance", "coppice query data#bank ledger/balances --group"},
                   {"Find documents",
                    R"(coppice query data#movies '{"IMDB Rating": {"$gt": 9}}' --fields Title,Director)"}},
      .run = with_arguments(arguments, run)};
}

}  // namespace coppice::cli
