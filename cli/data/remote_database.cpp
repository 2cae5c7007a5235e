#include "cli/data/remote_database.hpp"

#include <algorithm>
#include <map>

#include "cli/data/couch_check.hpp"
#include "cli/data/couch_conflicts.hpp"
#include "cli/formats/input.hpp"
#include "cli/formats/json_splitter.hpp"
#include "cli/terminal.hpp"
#include "replicator/status.hpp"
#include "support/json_writer.hpp"
#include "support/percent.hpp"

namespace coppice::cli {
namespace {

using replication::document_path;
using replication::peer_error;

constexpr size_t page_rows = 1000;

std::string partition_path(const std::string& partition) {
  return partition.empty() ? "" : "/_partition/" + percent_encode(partition);
}

std::string bulk_docs_body(const std::vector<Document>& documents, WriteMode mode) {
  std::string body = mode == WriteMode::edit ? R"({"docs":[)" : R"({"new_edits":false,"docs":[)";
  for (const Document& document : documents) {
    append_document(body, document,
                    {.revisions = mode == WriteMode::replicate, .attachments = AttachmentForm::base64});
    body += ',';
  }
  body.back() = ']';
  return body + '}';
}

/// The reply lists only the failures.
std::vector<WriteResult> replicated_results(const std::vector<Document>& documents, JsonView reply) {
  std::map<std::pair<std::string, std::string>, Error> refused;
  for (const JsonView row : reply.elements()) {
    if (row["error"].exists())
      refused.emplace(std::pair(row["id"].string(), row["rev"].string()), peer_error(row));
  }
  std::vector<WriteResult> results;
  for (const Document& document : documents) {
    WriteResult& result = results.emplace_back(WriteResult{document.id, document.rev()});
    if (refused.empty()) continue;
    auto found = refused.find({document.id, document.rev().str()});
    if (found == refused.end()) found = refused.find({document.id, ""});
    if (found != refused.end()) result.error = found->second;
  }
  return results;
}

std::vector<WriteResult> edit_results(JsonView reply) {
  std::vector<WriteResult> results;
  for (const JsonView row : reply.elements()) {
    WriteResult& result = results.emplace_back(WriteResult{.id = row["id"].string()});
    if (row["error"].exists()) {
      result.error = peer_error(row);
    } else {
      result.rev = RevId::parse(row["rev"].string());
    }
  }
  return results;
}

}  // namespace

void RemoteDatabase::create_if_missing() {
  // Asked first, since a member may write to a database that only a server's admin may create.
  try {
    info();
    return;
  } catch (const Error& error) {
    if (error.name() != "not_found") throw;
  }
  try {
    client_.send("PUT", "", "");
  } catch (const Error& error) {
    if (error.name() != "file_exists") throw;
  }
}

Json RemoteDatabase::get(const std::string& id, const RevId& rev, const ReadOptions& options) {
  check_document_id(id);
  return client_.get(concat(document_path(id), "?revs=", options.revs ? "true" : "false",
                            options.conflicts ? "&conflicts=true" : "",
                            rev.empty() ? "" : "&rev=" + percent_encode(rev.str())));
}

std::vector<std::optional<Document>> RemoteDatabase::winners(std::span<const std::string> ids) {
  std::vector<std::optional<Document>> documents;
  const Json keys = json_object({{"keys", std::vector<std::string>(ids.begin(), ids.end())}});
  read_rows("/_all_docs?include_docs=true", keys, [&](JsonView row) {
    std::optional<Document>& document = documents.emplace_back();
    if (row["doc"].is_object()) {
      document = parse_document(row["doc"]);
    } else if (row["value"]["deleted"].is_true()) {
      document = {
          .id = row["id"].string(), .revs = {RevId::parse(row["value"]["rev"].string())}, .deleted = true};
    }
  });
  if (documents.size() != ids.size())
    throw Error("bad_gateway", name() + " did not answer for every document.");
  return documents;
}

ContentPtr RemoteDatabase::attachment(const Document& document, const Attachment& stub) {
  ContentWriter content(temporary_folder());
  client_.stream({.path = concat(document_path(document.id), document_path(stub.name),
                                 "?rev=", percent_encode(document.rev().str())),
                  .accept = "*/*"},
                 [&](std::string_view bytes) { content.append(bytes); });
  return content.finish();
}

void RemoteDatabase::read_winners(WinnerVisitor visit) {
  read_rows("/_all_docs?include_docs=true&conflicts=true", {}, [&](JsonView row) {
    const JsonView json = row["doc"];
    if (!json.is_object()) return;
    Document document = parse_document(json);
    visit(document,
          json.text().find("\"_conflicts\"") != std::string_view::npos && json["_conflicts"].exists());
  });
}

void RemoteDatabase::read_leaves(LeafVisitor visit) {
  read_changes([&](JsonView changes) {
    fetch_leaves(changes, [&](JsonView answer) {
      if (!answer["ok"].is_object()) {
        const JsonView failure = answer["error"];
        throw Error("bad_gateway",
                    concat(name(), " cannot give ", failure["id"].text(), ": ", failure["reason"].string()));
      }
      Document leaf = parse_document(answer["ok"]);
      visit(leaf);
    });
  });
}

std::vector<WriteResult> RemoteDatabase::write(const std::vector<Document>& documents, WriteMode mode) {
  const Json reply = client_.send("POST", "/_bulk_docs", bulk_docs_body(documents, mode));
  std::vector<WriteResult> results =
      mode == WriteMode::edit ? edit_results(reply) : replicated_results(documents, reply);
  if (!reply.view().is_array() || results.size() != documents.size())
    throw Error("bad_gateway", name() + " did not answer for every document.");
  return results;
}

void RemoteDatabase::query_view(const std::string& design_id, const std::string& view,
                                const std::string& partition, JsonView options, JsonVisitor visit_row) {
  read_rows(concat(partition_path(partition), document_path(design_id), "/_view/", percent_encode(view)),
            options, visit_row);
}

void RemoteDatabase::find(const std::string& partition, JsonView request, JsonVisitor visit_document) {
  read_rows(partition_path(partition) + "/_find", request, visit_document);
}

void RemoteDatabase::list_conflicts(FunctionRef<bool(JsonView)> visit) {
  if (!is_coppice()) return list_couch_conflicts(*this, visit);
  for (Json start = to_json(""); start.exists();) {
    const Json page =
        client_.get(concat("/_conflicts?limit=", page_rows, "&start_key=", percent_encode(start.text())));
    for (const JsonView summary : page["rows"].elements()) {
      if (!visit(summary)) return;
    }
    start = Json(page["next"]);
  }
}

Json RemoteDatabase::conflict(const std::string& id) {
  check_document_id(id);
  return is_coppice() ? client_.get("/_conflicts" + document_path(id)) : couch_conflict(*this, id);
}

RevId RemoteDatabase::resolve(const std::string& id, JsonView resolution) {
  if (!is_coppice()) return resolve_couch_conflict(*this, id, resolution);
  return RevId::parse(
      client_.send("POST", "/_conflicts" + document_path(id), std::string(resolution.text()))["rev"]
          .string());
}

void RemoteDatabase::read_local(FunctionRef<void(const Document&)> visit) {
  read_rows("/_local_docs?include_docs=true", {}, [&](JsonView row) { visit(parse_document(row["doc"])); });
}

std::string RemoteDatabase::rejected_path(const RejectedQuery& query) {
  if (!is_coppice()) throw bad_request("Only a Coppice server keeps the revisions that it refuses.");
  std::string path = "/_rejected?after=" + percent_encode(query.after);
  if (query.user) path += "&user=" + percent_encode(*query.user);
  if (query.id) path += "&id=" + percent_encode(*query.id);
  return path;
}

Json RemoteDatabase::list_rejected(const RejectedQuery& query, const RejectedPage& page) {
  return client_.get(
      concat(rejected_path(query), "&limit=", page.limit, page.include_docs ? "&include_docs=true" : ""));
}

Json RemoteDatabase::replay_rejected(JsonView request) {
  return client_.send("POST", rejected_path({}), std::string(request.text()));
}

uint64_t RemoteDatabase::discard_rejected(const RejectedQuery& query) {
  return client_.send("DELETE", rejected_path(query) + "&all=true", "")["discarded"].integer().value_or(0);
}

Json RemoteDatabase::check(ProgressLine& progress) {
  if (!is_coppice()) return check_from_outside(*this, progress);
  std::string reply;
  client_.stream({.method = "POST", .path = "/_check"}, [&](std::string_view bytes) {
    reply += bytes;
    if (reply.size() > max_record_bytes)
      throw Error("too_large", concat("A reply from ", name(), " is too large."));
    progress.show_uncounted(fraction_of(std::min(reply.size(), reply.find_first_not_of('\n')), 100));
  });
  return Json::parse(reply);
}

void RemoteDatabase::start_compaction() {
  client_.send("POST", "/_compact", "{}");
  client_.send("POST", "/_view_cleanup", "{}");
  for (const Json& design : design_documents()) {
    if (design["views"].members().empty()) continue;
    const std::string& id = compacted_designs_.emplace_back(design["_id"].string());
    client_.send("POST", "/_compact/" + percent_encode(id.substr(design_prefix.size())), "{}");
  }
}

bool RemoteDatabase::is_compacting() {
  return info()["compact_running"].is_true() ||
         std::any_of(compacted_designs_.begin(), compacted_designs_.end(), [&](const std::string& id) {
           return client_.get(document_path(id) + "/_info")["view_index"]["compact_running"].is_true();
         });
}

void RemoteDatabase::read_rows(std::string path, JsonView body, JsonVisitor visit) {
  // Once CouchDB has begun a reply, it reports a failure after the rows.
  std::string failure;
  bool has_begun = false;
  JsonSplitter splitter(JsonLayout::envelope, [&](const JsonSplitter::Piece& piece) {
    if (piece.text.empty()) throw Error("too_large", concat("A row from ", name(), " is too large."));
    if (piece.member.empty()) throw Error("bad_gateway", name() + " did not answer with rows.");
    if (piece.is_record) visit(Json::parse(piece.text));
    if (piece.member == "error" || piece.member == "reason") failure += concat(' ', piece.text);
  });
  client_.stream({.method = body.exists() ? "POST" : "GET",
                  .path = std::move(path),
                  .body = Payload(std::string(body.text()))},
                 [&](std::string_view bytes) {
                   has_begun = true;
                   splitter.feed(bytes);
                 });
  if (!splitter.finish() || !has_begun || !failure.empty())
    throw Error("bad_gateway", concat("A reply from ", name(), " broke off.", failure));
}

void RemoteDatabase::read_changes(FunctionRef<void(JsonView)> visit_page) {
  for (std::string since = "0";;) {
    const Json page = client_.get(concat("/_changes?style=all_docs&limit=", page_rows,
                                         "&seq_interval=", page_rows, "&since=", percent_encode(since)));
    if (!page["results"].is_array()) throw Error("bad_gateway", name() + " did not answer with changes.");
    if (page["results"].elements().empty()) return;
    visit_page(page["results"]);
    since = replication::parameter_text(page["last_seq"]);
  }
}

void RemoteDatabase::fetch_leaves(JsonView changes, JsonVisitor visit) {
  std::vector<Json> wanted;
  for (const JsonView row : changes.elements()) {
    for (const JsonView leaf : row["changes"].elements())
      wanted.push_back(json_object({{"id", row["id"]}, {"rev", leaf["rev"]}}));
  }
  read_rows("/_bulk_get?revs=true&latest=true", json_object({{"docs", wanted}}), [&](JsonView result) {
    for (const JsonView answer : result["docs"].elements()) visit(answer);
  });
}

std::vector<Json> RemoteDatabase::design_documents() {
  std::vector<Json> designs;
  read_rows("/_design_docs?include_docs=true", {}, [&](JsonView row) { designs.emplace_back(row["doc"]); });
  return designs;
}

bool RemoteDatabase::is_coppice() {
  if (is_coppice_) return *is_coppice_;
  try {
    is_coppice_ = client_.get("/_conflicts?limit=0")["total_rows"].exists();
  } catch (const Error& error) {
    // Others take it for a document's id. A missing database is met again at the next request.
    if (error.name() != "illegal_docid" && error.name() != "bad_request" && error.name() != "not_found")
      throw;
    is_coppice_ = false;
  }
  return *is_coppice_;
}

}  // namespace coppice::cli
