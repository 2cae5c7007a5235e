#include "replicator/app/sync_options.hpp"

#include "database/folder.hpp"
#include "replicator/service/job_request.hpp"
#include "support/json_writer.hpp"
#include "support/options.hpp"

namespace coppice::replication {
namespace {

enum class SyncDirection { both, push, pull };

RemoteAddress parse_peer(const Options& given) {
  if (!given.has("url")) throw bad_request("A sync needs the option `url`.");
  if (given.has("headers") && !given["headers"].is_object())
    throw bad_request("The option `headers` must be an object.");
  if (given.has("auth") && !given["auth"]["basic"].is_object())
    throw bad_request(R"(The option `auth` must be {"basic": {"username": …, "password": …}}.)");
  RemoteAddress peer = parse_remote(given.json());
  peer.proxy = given.text("proxy");
  const bool expects_tls = !peer.pinned_keys.empty() || !peer.trusted_roots.empty();
  if (expects_tls && !peer.url.starts_with("https:"))
    throw bad_request("The options `pinned_keys` and `trusted_roots` need an https URL.");
  return peer;
}

}  // namespace

Specification parse_sync_options(JsonView options, const Database& database, const Tuning& tuning) {
  const Options given(Json(options), {"url", "direction", "live", "create", "doc_ids", "selector", "filter",
                                      "query_params", "auth", "headers", "proxy", "trusted_roots",
                                      "pinned_keys", "stream", "lazy_attachments", "keep_withdrawn"});
  const auto direction = static_cast<SyncDirection>(given.choice("direction", {"both", "push", "pull"}));
  const Specification push{
      .source = LocalAddress{&database.folder(), database.name(), database.user()},
      .target = parse_peer(given),
      .both_ways = direction == SyncDirection::both,
      .persistence = given.flag("live") ? Persistence::live : Persistence::once,
      .selection = Selection::from_json(options),
      .create = given.flag("create"),
      .custody = given.flag("keep_withdrawn") ? Custody::record : Custody::purge_withdrawn,
      .lazy_attachments = given.flag("lazy_attachments"),
      .tuning = tuning};
  Specification specification = direction == SyncDirection::pull ? reversed(push) : push;
  check_lazy_attachments(specification);
  return specification;
}

Json with_credentials(JsonView options, JsonView credentials) {
  const Options checked(Json(credentials), {"auth", "headers"});
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonMember& member : options.members()) {
    if (!credentials[member.raw_name()].exists()) writer.field(member);
  }
  for (const JsonMember& member : credentials.members()) writer.field(member);
  writer.end_object();
  return Json::trusted(std::move(text));
}

}  // namespace coppice::replication
