#include <algorithm>

#include "engine/document_json.hpp"
#include "replicator/replica/replica.hpp"
#include "replicator/status.hpp"
#include "support/percent.hpp"

namespace coppice::replication {
namespace {

/// About a megabyte, with CouchDB's long sequences.
constexpr size_t rows_per_page = 5000;
/// What CouchDB allows `_dbs_info` by default.
constexpr size_t names_per_info_request = 100;

Error nonsense(std::string_view what) {
  return {"bad_gateway", concat("A server gave a reply that makes no sense: it lacks ", what, '.')};
}

JsonView require_array(JsonView value, std::string_view what) {
  if (!value.is_array()) throw nonsense(what);
  return value;
}

/// Other servers take the name of a route of ours for a document's id.
bool is_unknown_route(const Error& error) {
  const std::string& name = error.name();
  return name == "illegal_docid" || name == "bad_request" || name == "bad_content_type" ||
         name == "not_found" || name == "method_not_allowed";
}

Leaves read_row(JsonView row) {
  if (!row["id"].is_string()) throw nonsense("the id of a change");
  std::vector<RevId> revs;
  for (const JsonView leaf : require_array(row["changes"], "a change's revisions").elements())
    revs.push_back(RevId::parse(leaf["rev"].string()));
  return Leaves::of(row["id"].string(), std::move(revs));
}

std::string path_of(Setting which) { return which == Setting::security ? "/_security" : "/_revs_limit"; }

class RemoteReplica final : public Replica {
 public:
  explicit RemoteReplica(SendRequest send) : send_(std::move(send)) {}

  Json info() override {
    Json info = get("/");
    if (!info["update_seq"].exists()) throw nonsense("a database's `update_seq`");
    return info;
  }

  LeafPage changes(const std::string& since, RowSequences sequences) override {
    std::string path =
        concat("/_changes?style=all_docs&limit=", rows_per_page, "&since=", percent_encode(since));
    if (sequences == RowSequences::without) path += concat("&seq_interval=", rows_per_page);
    const Json reply = get(std::move(path));
    LeafPage page{.last_seq = parameter_text(reply["last_seq"])};
    if (page.last_seq.empty()) throw nonsense("`last_seq`");
    for (const JsonView row : require_array(reply["results"], "`results`").elements()) {
      page.rows.push_back(read_row(row));
      if (sequences == RowSequences::with) page.sequences.push_back(parameter_text(row["seq"]));
    }
    if (!page.rows.empty() && page.last_seq == since) throw nonsense("a `last_seq` that moves on");
    page.is_last = page.rows.empty() || (page.rows.size() < rows_per_page && reply["pending"].integer() == 0);
    return page;
  }

  Json digests(const DigestQuery& query) override {
    return try_route("POST", "/_digests", to_json(query).text());
  }

  std::set<std::string> unknown(std::span<const Leaves> documents) override {
    // A page may name a document twice, and an object cannot.
    std::map<std::string_view, std::vector<RevId>> offered;
    for (const Leaves& leaves : documents) {
      std::vector<RevId>& revs = offered[leaves.id];
      revs.insert(revs.end(), leaves.revs.begin(), leaves.revs.end());
    }
    std::string body;
    JsonWriter writer(body);
    writer.begin_object();
    for (const auto& [id, revs] : offered) writer.field(id, revs);
    writer.end_object();
    const Json reply = send_("POST", "/_revs_diff", std::move(body));
    if (!reply.view().is_object()) throw nonsense("the missing revisions");
    std::set<std::string> ids;
    for (const JsonMember& member : reply.view().members()) ids.insert(member.key.string());
    return ids;
  }

  Json setting(Setting which) override { return get(path_of(which)); }
  void set(Setting which, JsonView value) override {
    send_("PUT", path_of(which), std::string(value.text()));
  }

  std::vector<Document> local_documents(const std::string& after) override {
    std::string path = concat("/_local_docs?include_docs=true&limit=", local_documents_per_page + 1);
    if (!after.empty()) path += "&start_key=" + percent_encode(to_json(after).text());
    const Json reply = get(std::move(path));
    std::vector<Document> documents;
    for (const JsonView row : require_array(reply["rows"], "`rows`").elements()) {
      if (row["id"].string() <= after || !row["doc"].is_object()) continue;
      if (documents.size() < local_documents_per_page) documents.push_back(parse_document(row["doc"]));
    }
    return documents;
  }

  void write_local(std::vector<Document> documents) override {
    std::string body;
    JsonWriter writer(body);
    writer.begin_object().key("docs").begin_array();
    for (const Document& document : documents) append_document(writer.next_value(), document);
    writer.end_array().end_object();
    const Json reply = send_("POST", "/_bulk_docs", std::move(body));
    for (const JsonView row : require_array(reply, "the results of a write").elements()) {
      if (row["error"].exists()) throw peer_error(row);
    }
  }

  bool translates_positions() override {
    if (!translates_) position_map();
    return *translates_;
  }

  PositionMap position_map() override {
    Json map = try_route("GET", "/_positions", {});
    translates_ = map.exists();
    if (!map.exists()) map = try_route("GET", concat('/', position_map_id), {});
    return map.exists() ? PositionMap(map) : PositionMap();
  }

  void save(const PositionMap& map) override {
    send_("PUT", translates_positions() ? "/_positions" : concat('/', position_map_id), to_json(map).text());
  }

 private:
  Json get(std::string path) { return send_("GET", std::move(path), {}); }

  /// Whatever is really wrong shows again at the next request.
  Json try_route(std::string_view method, std::string path, std::string body) {
    try {
      return send_(method, std::move(path), std::move(body));
    } catch (const Error& error) {
      if (!is_unknown_route(error)) throw;
      return {};
    }
  }

  SendRequest send_;
  std::optional<bool> translates_;
};

class RemoteServer final : public Server {
 public:
  RemoteServer(RemoteAddress root, SendRequest send) : root_(std::move(root)), send_(std::move(send)) {}

  std::vector<std::string> database_names() override {
    const Json reply = send_("GET", "_all_dbs", {});
    std::vector<std::string> names;
    for (const JsonView name : require_array(reply, "the list of databases").elements())
      names.push_back(name.string());
    return names;
  }

  std::vector<std::string> update_seqs(std::span<const std::string> names) override {
    std::vector<std::string> sequences;
    while (sequences.size() < names.size()) {
      const auto rest = names.subspan(sequences.size());
      const auto some = rest.first(std::min(rest.size(), names_per_info_request));
      const std::vector<std::string> keys(some.begin(), some.end());
      const Json reply = send_("POST", "_dbs_info", json_object({{"keys", keys}}).text());
      if (reply.view().size() != keys.size()) throw nonsense("a row for each database");
      for (const JsonView row : require_array(reply, "rows").elements())
        sequences.push_back(parameter_text(row["info"]["update_seq"]));
    }
    return sequences;
  }

  void create(const std::string& name, JsonView props) override {
    send_("PUT", percent_encode(name) + (props["partitioned"].is_true() ? "?partitioned=true" : ""), {});
  }
  void remove(const std::string& name) override { send_("DELETE", percent_encode(name), {}); }

  std::unique_ptr<Replica> open(const std::string& name) override {
    return remote_replica([send = send_, prefix = percent_encode(name)](
                              std::string_view method, const std::string& path, std::string body) {
      return send(method, prefix + path, std::move(body));
    });
  }

  Address address_of(const std::string& name) override {
    RemoteAddress address = root_;
    address.url += percent_encode(name);
    return address;
  }

 private:
  RemoteAddress root_;
  SendRequest send_;
};

}  // namespace

std::unique_ptr<Replica> remote_replica(SendRequest send) {
  return std::make_unique<RemoteReplica>(std::move(send));
}

std::unique_ptr<Server> remote_server(RemoteAddress root, SendRequest send) {
  return std::make_unique<RemoteServer>(std::move(root), std::move(send));
}

}  // namespace coppice::replication
