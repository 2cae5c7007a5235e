#include "replicator/service/job_request.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "support/json_writer.hpp"
#include "support/percent.hpp"

namespace coppice::replication {
namespace {

constexpr int64_t day = 86'400'000;

std::string string_member(JsonView object, std::string_view name) {
  const JsonView value = object[name];
  if (value.exists() && !value.is_null() && !value.is_string()) {
    throw bad_request(concat("parameter `", name, "` must be a string"));
  }
  return value.string();
}

Address parse_address(JsonView endpoint, Folder* folder) {
  if (!endpoint.exists() || endpoint.is_null()) throw bad_request("Missing replicator database");
  if (endpoint.is_object()) return parse_remote(endpoint);
  if (!endpoint.is_string())
    throw bad_request("`source` and `target` must each be a URL, a name or an object");
  std::string text = endpoint.string();
  // No name has these, and a mistyped URL must not be repeated, password and all, as an illegal name.
  if (text.find_first_of(":@") != std::string::npos) return RemoteAddress::parse(text);
  check_database_name(text);
  return LocalAddress{folder, std::move(text)};
}

void read_proxy(JsonView request, std::string_view own_name, Address& address) {
  const std::string shared = string_member(request, "proxy");
  const std::string own = string_member(request, own_name);
  if (!shared.empty() && !own.empty())
    throw bad_request(concat("`proxy` is mutually exclusive with `", own_name, '`'));
  if (auto* remote = std::get_if<RemoteAddress>(&address)) remote->proxy = shared + own;
}

/// CouchDB unescapes these ids, so "_design%2Fx" means a design document. An id may also mean itself.
Json with_unescaped_ids(JsonView ids) {
  std::vector<std::string> all;
  for (const JsonView id : ids.elements()) {
    all.push_back(id.string());
    if (std::string unescaped = percent_decode(all.back()); unescaped != all.back())
      all.push_back(std::move(unescaped));
  }
  return to_json(all);
}

Tuning parse_tuning(JsonView request, const ReadSetting& setting) {
  // CouchDB takes these as numbers or as strings. Past `highest` there is nothing to gain.
  const auto read = [&]<class Number>(std::string_view name, int64_t lowest, int64_t highest, Number& out) {
    const JsonView own = request[name];
    if (!own.exists() && !setting) return;
    const auto number = parse_integer<int64_t>(own.exists() ? parameter_text(own) : setting(name));
    if (number >= lowest) {
      out = static_cast<Number>(std::min(*number, highest));
    } else if (own.exists()) {
      throw bad_request(concat("parameter `", name, "` must be an integer of at least ", lowest));
    }
  };
  Tuning tuning;
  read("worker_batch_size", 1, 10'000, tuning.batch_documents);
  read("http_connections", 1, 64, tuning.parallel_requests);
  read("retries_per_request", 0, 100, tuning.retries);
  read("checkpoint_interval", 0, day, tuning.checkpoint_interval);
  read("connection_timeout", 300, day, tuning.connection_timeout);
  return tuning;
}

}  // namespace

RemoteAddress parse_remote(JsonView endpoint) {
  RemoteAddress address = RemoteAddress::parse(string_member(endpoint, "url"));
  const std::optional<Login> in_url = address.login;
  for (const JsonMember& header : endpoint["headers"].members()) {
    if (!header.value.is_string()) throw bad_request("A header's value must be a string.");
    address.add_header(header.key.string(), header.value.string());
  }
  // As in CouchDB, `auth` comes before the URL, and that before a header.
  if (in_url && address.login) address.login = in_url;
  if (const JsonView basic = endpoint["auth"]["basic"]; basic.exists()) {
    address.login = {string_member(basic, "username"), string_member(basic, "password")};
  }
  address.trusted_roots = string_member(endpoint, "trusted_roots");
  address.pinned_keys = string_member(endpoint, "pinned_keys");
  address.may_stream = boolean_member(endpoint, "stream", true);
  return address;
}

JobRequest JobRequest::parse(JsonView request, Folder& folder, const ReadSetting& setting) {
  const bool usually_checkpoints = !setting || setting("use_checkpoints") != "false";
  const bool continuous = boolean_member(request, "continuous");
  Specification specification{
      .persistence = continuous ? Persistence::for_ever : Persistence::once,
      .selection = Selection::from_json(request),
      .create = boolean_member(request, "create_target"),
      .create_params = Json(request["create_target_params"]),
      .use_checkpoints = boolean_member(request, "use_checkpoints", usually_checkpoints),
      .retry_refused = boolean_member(request, "retry_refused"),
      .runner = folder.engine().uuid(),
      .spool_folder = folder.engine().spool_folder(),
      .keeper = &folder,
      .lazy_attachments = boolean_member(request, "lazy_attachments"),
      .tuning = parse_tuning(request, setting)};
  if (specification.create_params.exists() && !specification.create_params.view().is_object()) {
    throw bad_request("parameter `create_target_params` must be a JSON object");
  }
  specification.source = parse_address(request["source"], &folder);
  specification.target = parse_address(request["target"], &folder);
  check_lazy_attachments(specification);
  // Only a source on another server withdraws documents. A push to it shows which local edits it holds.
  const bool keeps_withdrawn = boolean_member(request, "keep_withdrawn");
  if (specification.source.index() != specification.target.index() && !keeps_withdrawn)
    specification.custody = Custody::purge_withdrawn;
  read_proxy(request, "source_proxy", specification.source);
  read_proxy(request, "target_proxy", specification.target);
  if (!request["since_seq"].is_null()) specification.since_seq = Json(request["since_seq"]);
  if (Json& ids = specification.selection.doc_ids; ids.exists()) ids = with_unescaped_ids(ids);

  std::string id = concat(replication_id(specification), continuous ? "+continuous" : "",
                          specification.create ? "+create_target" : "");
  return {std::move(id), std::move(specification)};
}

std::string job_to_cancel(JsonView request, Folder& folder) {
  for (const std::string_view name : {"replication_id", "_local_id", "id"}) {
    if (request[name].exists()) return string_member(request, name);
  }
  return JobRequest::parse(request, folder).id;
}

std::optional<std::string> describe_endpoint(JsonView endpoint) {
  try {
    return describe(parse_address(endpoint, nullptr));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace coppice::replication
