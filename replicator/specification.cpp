#include "replicator/specification.hpp"

#include <algorithm>
#include <cstdlib>

#include "database/folder.hpp"
#include "database/restoring.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "views/mango/condition.hpp"
#include "views/mango/selector.hpp"

namespace coppice::replication {
namespace {

Json typed_member(JsonView request, std::string_view name, JsonType type, std::string_view type_name) {
  const JsonView value = request[name];
  if (!value.exists() || value.is_null()) return {};
  if (value.type() != type) throw bad_request(concat("parameter `", name, "` must be ", type_name));
  return Json(value);
}

void check_selection(const Selection& selection) {
  if (selection.doc_ids.exists() + selection.selector.exists() + !selection.filter.empty() > 1) {
    throw bad_request("`doc_ids`,`filter`,`selector` are mutually exclusive");
  }
  for (const JsonView id : selection.doc_ids.view().elements()) {
    if (!id.is_string()) throw bad_request("parameter `doc_ids` must be an array of strings");
  }
  if (selection.selector.exists()) const Selector compiled(selection.selector);
  const bool is_built_in = selection.filter == "_design" || selection.filter == "_view";
  if (!selection.filter.empty() && !is_built_in && !selection.filter_function()) {
    throw bad_request("Invalid filter. Must match `ddocname/filtername`.");
  }
}

void write_identity(JsonWriter& writer, const Address& address) {
  if (const auto* local = std::get_if<LocalAddress>(&address)) {
    writer.value(local->folder->engine().uuid()).value(local->name).value(local->user.name.value_or(""));
    return;
  }
  if (const auto* remote = std::get_if<RemoteAddress>(&address))
    writer.value(remote->url).value(remote->login ? remote->login->name : "");
}

bool mentions_deletion(const mango::Condition& condition) {
  return condition.field.text() == "_deleted" ||
         std::any_of(condition.children.begin(), condition.children.end(), mentions_deletion);
}

/// A selector that reads `_deleted` has said what it wants of deletions.
bool adds_deletions(const Selection& selection) {
  return selection.selector.exists() && !mentions_deletion(Selector(selection.selector).root());
}

SelectsTombstone tombstone_test(const Selection& selection) {
  if (!adds_deletions(selection)) return {};
  return [selector = Selector(selection.selector)](const Document& tombstone) {
    try {
      return selector.matches(tombstone);
    } catch (const Error&) {
      // A regular expression gave up.
      return false;
    }
  };
}

}  // namespace

std::string describe(const Address& address) {
  if (const auto* local = std::get_if<LocalAddress>(&address)) return local->name;
  if (const auto* bundle = std::get_if<BundleAddress>(&address)) return bundle->path;
  return std::get<RemoteAddress>(address).url + '/';
}

Address for_restoring(Address address) {
  if (auto* local = std::get_if<LocalAddress>(&address)) local->user = restoring(local->user);
  if (auto* remote = std::get_if<RemoteAddress>(&address)) remote->add_header(restoring_header, "true");
  return address;
}

bool boolean_member(JsonView request, std::string_view name, bool otherwise) {
  const Json value = typed_member(request, name, JsonType::boolean, "a boolean");
  return value.exists() ? value.view().is_true() : otherwise;
}

std::string parameter_text(JsonView value) {
  return value.is_string() ? value.string() : std::string(value.text());
}

Selection Selection::from_json(JsonView request) {
  Selection selection;
  selection.doc_ids = typed_member(request, "doc_ids", JsonType::array, "an array");
  selection.selector = typed_member(request, "selector", JsonType::object, "a JSON object");
  selection.filter = typed_member(request, "filter", JsonType::string, "a string").view().string();
  selection.query_params = typed_member(request, "query_params", JsonType::object, "an object");
  selection.winning_revs_only = boolean_member(request, "winning_revs_only");
  check_selection(selection);
  return selection;
}

void Selection::write_json(JsonWriter& writer) const {
  writer.begin_object();
  if (doc_ids.exists()) writer.field("doc_ids", doc_ids.view());
  if (selector.exists()) writer.field("selector", selector.view());
  if (!filter.empty()) writer.field("filter", filter);
  if (query_params.exists()) writer.field("query_params", query_params.view());
  if (winning_revs_only) writer.field("winning_revs_only", true);
  writer.end_object();
}

std::optional<std::pair<std::string, std::string>> Selection::filter_function() const {
  const size_t slash = filter.find('/');
  if (slash == std::string::npos || slash == 0 || slash + 1 == filter.size()) return std::nullopt;
  return std::pair(concat(design_prefix, filter.substr(0, slash)), filter.substr(slash + 1));
}

std::string filter_code(const Selection& selection, JsonView design) {
  const JsonView code = design["filters"][selection.filter_function()->second];
  if (!code.is_string())
    throw not_found(concat("The source has no filter function `", selection.filter, "`."));
  return code.string();
}

std::string temporary_folder() {
  const char* const named = std::getenv("TMPDIR");
  return named && *named ? named : "/tmp";
}

Specification reversed(Specification specification) {
  std::swap(specification.source, specification.target);
  specification.since_seq = {};
  return specification;
}

void check_lazy_attachments(const Specification& specification) {
  if (!specification.lazy_attachments || specification.leaves_attachments()) return;
  if (specification.both_ways && reversed(specification).leaves_attachments()) return;
  throw bad_request(
      "Attachments can be left on the server only when pulling from a URL to a local database.");
}

std::string replication_id(const Specification& specification) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_array().value(specification.runner);
  write_identity(writer, specification.source);
  write_identity(writer, specification.target);
  writer.value(specification.selection).value(specification.since_seq.view()).end_array();
  return to_hex(digest(DigestKind::md5, text));
}

std::string peer_id(const Address& address) {
  std::string text;
  JsonWriter writer(text);
  write_identity(writer, address);
  return to_hex(digest(DigestKind::md5, text));
}

Specification with_all_deletions(Specification specification) {
  Selection& selection = specification.selection;
  if (adds_deletions(selection))
    selection.selector =
        Json::trusted(concat(R"({"$or":[{"_deleted":true},)", selection.selector.text(), "]}"));
  return specification;
}

Plan make_plan(const Specification& specification) {
  const Selection& selection = specification.selection;
  const bool has_bundle = std::holds_alternative<BundleAddress>(specification.source) ||
                          std::holds_alternative<BundleAddress>(specification.target);
  const bool use_checkpoints = specification.use_checkpoints && !has_bundle;
  return {.id = replication_id(specification),
          .reverse_id = replication_id(reversed(specification)),
          .is_filtered = selection.is_filtered(),
          .has_filter_function = selection.filter_function().has_value(),
          .persistence = specification.persistence,
          .create_target = specification.create,
          .create_source = specification.create && specification.both_ways,
          .has_other_direction = specification.both_ways,
          .use_checkpoints = use_checkpoints,
          .since_seq = specification.since_seq,
          .tuning = specification.tuning,
          .retry_refused = specification.retry_refused,
          .purges_withdrawn = specification.custody == Custody::purge_withdrawn && use_checkpoints &&
                              std::holds_alternative<LocalAddress>(specification.target),
          .selects_tombstone = tombstone_test(selection)};
}

Failure missing_database_failure(std::string_view description) {
  return {FailureKind::missing_database, {"db_not_found", concat("could not open ", description)}};
}

}  // namespace coppice::replication
