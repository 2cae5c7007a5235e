#include "replicator/remote/couch_messages.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engine/document_multipart.hpp"
#include "replicator/protocol/cargo.hpp"
#include "support/json_writer.hpp"
#include "support/percent.hpp"

namespace coppice::replication {
namespace {

void add_parameter(std::string& path, std::string_view name, std::string_view value) {
  path += concat(path.find('?') == std::string::npos ? '?' : '&', percent_encode(name), '=',
                 percent_encode(value));
}

JsonView array_member(JsonView reply, std::string_view name) {
  const JsonView array = reply[name];
  if (!array.is_array()) throw bad_request(concat("it has no `", name, "`"));
  return array;
}

std::vector<RevId> read_revs(JsonView array) {
  std::vector<RevId> revs;
  for (const JsonView rev : array.elements()) revs.push_back(RevId::parse(rev.string()));
  return revs;
}

void add_filter(Call& call, const Selection& selection) {
  if (selection.doc_ids.exists() || selection.selector.exists()) {
    const bool by_id = selection.doc_ids.exists();
    const JsonView argument = by_id ? selection.doc_ids : selection.selector;
    call.method = "POST";
    call.body = Payload(json_object({{by_id ? "doc_ids" : "selector", argument}}).text());
    return add_parameter(call.path, "filter", by_id ? "_doc_ids" : "_selector");
  }
  if (selection.filter.empty()) return;
  add_parameter(call.path, "filter", selection.filter);
  // A filter's parameters share the query with the feed's own, and must not turn it into another feed.
  constexpr std::string_view reserved[] = {"descending", "feed",  "filter", "heartbeat",    "last-event-id",
                                           "limit",      "since", "style",  "seq_interval", "timeout"};
  for (const JsonMember& parameter : selection.query_params.view().members()) {
    const std::string name = parameter.key.string();
    if (std::find(std::begin(reserved), std::end(reserved), to_lower(name)) != std::end(reserved)) continue;
    add_parameter(call.path, name, parameter_text(parameter.value));
  }
}

/// The attachments that the target cannot take from an ancestor, or nothing if there are none.
std::optional<Cargo> cargo_of(const Document& document, const std::vector<RevId>& held) {
  if (document.attachments.empty()) return std::nullopt;
  const auto ancestor =
      std::find_first_of(document.revs.begin(), document.revs.end(), held.begin(), held.end());
  Cargo cargo;
  for (size_t index = 0; index < document.attachments.size(); ++index) {
    const Attachment& attachment = document.attachments[index];
    const bool inherited =
        ancestor != document.revs.end() && attachment.revpos.value_or(UINT64_MAX) <= ancestor->generation();
    if (!attachment.content && !inherited) cargo.attachments.push_back(index);
  }
  return cargo.attachments.empty() ? std::nullopt : std::optional(std::move(cargo));
}

using DocumentsById = std::unordered_map<std::string, std::vector<Document>>;

// Servers differ in how they group and order results, so each is placed by its own id.
DocumentsById read_results(JsonView reply) {
  DocumentsById found;
  for (const JsonView result : array_member(reply, "results").elements()) {
    for (const JsonView entry : result["docs"].elements()) {
      const JsonView json = entry["ok"];
      if (!json.is_object()) continue;
      try {
        Document document = parse_document(json);
        if (!document.revs.empty()) found[document.id].push_back(std::move(document));
      } catch (const Error&) {
        // It counts as unanswered. Asked for alone, it is reported by its id.
      }
    }
  }
  return found;
}

}  // namespace

Call create_call(JsonView parameters) {
  Call call{.method = "PUT"};
  for (const JsonMember& parameter : parameters.members()) {
    add_parameter(call.path, parameter.key.string(), parameter_text(parameter.value));
  }
  return call;
}

Call changes_call(const ChangesQuery& query, const Selection& selection) {
  Call call{.path = "/_changes"};
  add_parameter(call.path, "feed", query.wait ? "longpoll" : "normal");
  add_parameter(call.path, "style", selection.winning_revs_only ? "main_only" : "all_docs");
  add_parameter(call.path, "since", query.since.exists() ? parameter_text(query.since) : "0");
  call.path += concat("&limit=", query.limit, "&seq_interval=", query.limit, "&heartbeat=", query.heartbeat);
  add_filter(call, selection);
  return call;
}

ChangesPage read_changes(JsonView reply, size_t limit) {
  ChangesPage page;
  size_t rows = 0;
  for (const JsonView row : array_member(reply, "results").elements()) {
    if (!row["id"].is_string()) throw bad_request("a change has no id");
    ++rows;
    Revisions change{.id = row["id"].string()};
    for (const JsonView leaf : array_member(row, "changes").elements()) {
      change.revs.push_back(RevId::parse(leaf["rev"].string()));
    }
    if (!change.revs.empty()) page.listed.push_back(std::move(change));
  }
  page.last_seq = Json(reply["last_seq"]);
  if (!page.last_seq.exists() || page.last_seq.view().is_null()) throw bad_request("it has no `last_seq`");
  if (const auto pending = reply["pending"].integer(); pending >= 0) page.pending = *pending;
  // A short page alone proves nothing: a server may have a lower limit of its own.
  page.caught_up = rows == 0 || (rows < limit && page.pending == 0U);
  return page;
}

Call revs_diff_call(const Diff& diff) {
  Call call{.method = "POST", .path = "/_revs_diff"};
  // A page may name a document twice, and an object cannot.
  std::unordered_map<std::string_view, std::vector<RevId>> offered;
  for (const Revisions& change : diff.changes) {
    std::vector<RevId>& revs = offered[change.id];
    revs.insert(revs.end(), change.revs.begin(), change.revs.end());
  }
  JsonWriter writer(call.body.text());
  writer.begin_object();
  for (const Revisions& change : diff.changes) {
    if (const auto node = offered.extract(change.id)) writer.field(change.id, node.mapped());
  }
  writer.end_object();
  return call;
}

Missing read_revs_diff(JsonView reply) {
  if (!reply.is_object()) throw bad_request("it is not an object");
  Missing missing;
  for (const JsonMember& entry : reply.members()) {
    Revisions change{entry.key.string(), read_revs(array_member(entry.value, "missing")),
                     read_revs(entry.value["possible_ancestors"])};
    if (!change.revs.empty()) missing.changes.push_back(std::move(change));
  }
  return missing;
}

Call bulk_get_call(const std::vector<Revisions>& wanted, AttachmentForm form, Superseded superseded) {
  const bool with_data = form != AttachmentForm::stub;
  Call call{.method = "POST",
            .path = concat("/_bulk_get?revs=true", superseded == Superseded::itself ? "" : "&latest=true",
                           "&attachments=", with_data ? "true" : "false")};
  JsonWriter writer(call.body.text());
  writer.begin_object().key("docs").begin_array();
  for (const Revisions& change : wanted) {
    for (const RevId& rev : change.revs) {
      writer.begin_object().field("id", change.id).field("rev", rev);
      if (with_data && !change.possible_ancestors.empty())
        writer.field("atts_since", change.possible_ancestors);
      writer.end_object();
    }
  }
  writer.end_array().end_object();
  return call;
}

BulkResult read_bulk_get(JsonView reply, const std::vector<Revisions>& wanted) {
  DocumentsById found = read_results(reply);
  BulkResult result;
  for (const Revisions& change : wanted) {
    std::vector<Document> documents = std::exchange(found[change.id], {});
    std::vector<RevId> separate = unanswered(change, documents);
    std::vector<RevId> small;
    for (Document& document : documents) {
      Parcel parcel{.document = std::move(document)};
      parcel.cargo = cargo_of(parcel.document, change.possible_ancestors);
      if (!parcel.cargo) {
        result.parcels.push_back(std::move(parcel));
      } else if (cargo_bytes(parcel) > limits::batched_attachment_bytes) {
        result.incomplete.push_back(std::move(parcel));
      } else {
        small.push_back(parcel.document.rev());
      }
    }
    if (!small.empty())
      result.with_small_attachments.push_back({change.id, std::move(small), change.possible_ancestors});
    if (!separate.empty())
      result.separate.push_back({change.id, std::move(separate), change.possible_ancestors});
  }
  return result;
}

Call open_revs_call(const Revisions& wanted) {
  Call call{.path = document_path(wanted.id) + "?revs=true&latest=true&attachments=true",
            .accept = "multipart/mixed"};
  add_parameter(call.path, "open_revs", to_json(wanted.revs).text());
  // Leaving ancestors out only costs bytes, and the newest are the likeliest to count.
  std::vector<RevId> ancestors = wanted.possible_ancestors;
  std::sort(ancestors.begin(), ancestors.end(), std::greater());
  ancestors.resize(std::min(ancestors.size(), limits::revisions_in_url));
  if (!ancestors.empty()) add_parameter(call.path, "atts_since", to_json(ancestors).text());
  return call;
}

Call describe_call(std::string_view id, std::vector<RevId> revs) {
  Call call{.path = document_path(id)};
  revs.resize(std::min(revs.size(), limits::revisions_in_url));
  add_parameter(call.path, "open_revs", revs.empty() ? "all" : to_json(revs).text());
  return call;
}

std::vector<RevId> unanswered(const Revisions& wanted, std::span<const Document> documents) {
  if (wanted.revs.size() == 1 && documents.size() == 1 && documents[0].rev() == wanted.revs[0]) return {};
  std::unordered_set<RevId, RevId::Hash> open(wanted.revs.begin(), wanted.revs.end());
  for (const Document& document : documents) open.erase(document.rev());
  for (const Document& document : documents) {
    if (open.empty()) break;
    for (const RevId& rev : document.revs) open.erase(rev);
  }
  return {open.begin(), open.end()};
}

Call store_call(const StoreParcels& store) {
  if (store.parcels.front().travels_alone()) {
    Document document = store.parcels.front().document;
    // Here CouchDB checks a digest, and those that it gives for text are of the compressed bytes.
    for (Attachment& attachment : document.attachments) {
      if (attachment.content) attachment.digest.clear();
    }
    Call call{.method = "PUT", .path = document_path(document.id) + "?new_edits=false"};
    call.content_type = append_document_multipart(call.body, document, {.revisions = true});
    return call;
  }
  Call call{.method = "POST", .path = "/_bulk_docs", .is_sent_once = true};
  std::string& text = call.body.text();
  JsonWriter writer(text);
  writer.begin_object().field("new_edits", false).key("docs").begin_array();
  for (const Parcel& parcel : store.parcels) {
    append_document(writer.next_value(), parcel.document,
                    {.revisions = true, .attachments = AttachmentForm::base64});
  }
  writer.end_array().end_object();
  return call;
}

std::vector<Refusal> read_bulk_docs(JsonView reply) {
  if (!reply.is_array()) throw bad_request("it is not an array");
  std::vector<Refusal> refusals;
  for (const JsonView row : reply.elements()) {
    if (!row.is_object()) throw bad_request("a result is not an object");
    if (!row["error"].exists()) continue;
    const Error& error = refusals.emplace_back(Refusal::from_json(row)).error;
    // A cluster reports its own trouble per document too, and that is no verdict on the document.
    for (const std::string_view trouble : {"error", "internal_server_error", "timeout", "unknown_error"}) {
      if (error.name() == trouble)
        throw bad_request(concat("a write failed with ", trouble, ": ", error.reason()));
    }
  }
  return refusals;
}

}  // namespace coppice::replication
