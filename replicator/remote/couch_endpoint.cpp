#include "replicator/remote/couch_endpoint.hpp"

#include <algorithm>

#include "engine/document_multipart.hpp"
#include "replicator/protocol/cargo.hpp"
#include "replicator/remote/download.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

// A sound server ends a waiting feed early only now and then, as when it stops.
constexpr Milliseconds shortest_wait = 1000;
constexpr unsigned most_hasty_feeds = 3;

/// Paths, and the member of each reply that counts, if not all of it.
constexpr std::pair<std::string_view, std::string_view> parts_of_rights[] = {
    {"/_session", "userCtx"}, {"/_security", ""}, {"/_design_docs", "rows"}};

/// Whether a 401 or 403 is `validate_doc_update`'s verdict on one document, rather than on the user.
std::optional<Error> verdict_on_document(const Reply& reply) {
  const std::optional<Json> json =
      reply.status == 401 || reply.status == 403 ? Json::try_parse(reply.body) : std::nullopt;
  if (!json || !(*json)["error"].is_string()) return std::nullopt;
  Error error = peer_error(*json);
  for (const std::string_view on_user :
       {"to access this db", "Name or password", "Authentication required", "Account is"}) {
    if (error.reason().find(on_user) != std::string::npos) return std::nullopt;
  }
  return error;
}

/// A server may leave out a refusal's `rev`, or its `id` too. It could then not be sent again, and would pass
/// for delivered. Where it may be for several parcels, the failure has them sent apart.
void name_refused(std::span<const Parcel> parcels, std::vector<Refusal>& refusals) {
  for (Refusal& refusal : refusals) {
    if (!refusal.id.empty() && !refusal.rev.empty()) continue;
    const auto may_be_meant = [&](const Parcel& parcel) {
      return parcels.size() == 1 || parcel.document.id == refusal.id;
    };
    if (std::count_if(parcels.begin(), parcels.end(), may_be_meant) != 1)
      throw Failure{FailureKind::rejected, refusal.error};
    const Document& document = std::find_if(parcels.begin(), parcels.end(), may_be_meant)->document;
    refusal.id = document.id;
    refusal.rev = document.rev();
  }
}

std::vector<Document> read_open_revs(JsonView reply) {
  if (!reply.is_array()) throw bad_request("it is not an array");
  std::vector<Document> documents;
  for (const JsonView entry : reply.elements()) {
    if (entry["ok"].exists()) documents.push_back(parse_document(entry["ok"]));
  }
  return documents;
}

/// Whether one request for the whole document beats one for each attachment, though it cannot be resumed.
bool is_many_small_files(const Parcel& parcel) {
  constexpr size_t many = 8;
  constexpr uint64_t small_bytes = uint64_t{64} << 10;
  const size_t count = parcel.cargo->attachments.size();
  return count > many && count == parcel.document.attachments.size() &&
         cargo_bytes(parcel) / count < small_bytes;
}

Call checkpoint_call(const SaveCheckpoint& save, JsonView stored) {
  Call call{.method = "PUT", .path = document_path(concat(local_prefix, save.id))};
  JsonWriter writer(call.body.text());
  writer.begin_object();
  if (stored["_rev"].exists()) writer.field("_rev", stored["_rev"]);
  for (const JsonMember& member : save.checkpoint.view().members()) writer.field(member);
  writer.end_object();
  return call;
}

}  // namespace

template <class Reader>
Task<std::invoke_result_t<Reader, JsonView>> CouchEndpoint::read_json(const Reply& reply, Reader reader) {
  return connection_.loop().offload([this, &reply, reader] {
    if (!reply.is_success()) throw connection_.failure(reply);
    try {
      return reader(Json::parse(reply.body));
    } catch (const Error& error) {
      if (error.name() != "bad_request") throw;
      throw connection_.nonsense(error.reason());
    }
  });
}

Task<Opened> CouchEndpoint::answer(const Open& open) {
  connection_.prefer_session();
  if (open.create) co_await create();
  const Call call{.path = "/"};
  const Reply reply = co_await connection_.exchange(call);
  if (reply.status == 404) throw missing_database_failure(replication::describe(connection_.address()));
  const auto read_start_time = [](JsonView info) {
    if (!info["update_seq"].exists()) throw bad_request("it does not describe a database");
    return std::string(info["instance_start_time"].text());
  };
  instance_start_time_ = co_await read_json(reply, read_start_time);

  Opened opened;
  try {
    if (!open.checkpoint_id.empty())
      opened.checkpoint = co_await get_document(concat(local_prefix, open.checkpoint_id));
  } catch (const Failure& failure) {
    if (failure.kind != FailureKind::denied || open.side == Side::target) throw;
  }
  if (open.side == Side::target && opened.checkpoint["refused"].exists())
    opened.rights = co_await read_rights();
  co_return std::move(opened);
}

// What a validation function is given, and the functions' revisions. A part that is withheld counts as such.
Task<std::string> CouchEndpoint::read_rights() {
  std::string rights;
  for (const auto& [path, member] : parts_of_rights) {
    const Call call{.path = std::string(path), .with_password = true, .to_server = path == "/_session"};
    const Reply reply = co_await connection_.exchange(call);
    const std::optional<Json> json = reply.is_success() ? Json::try_parse(reply.body) : std::nullopt;
    if (json) rights += member.empty() ? json->text() : (*json)[member].text();
  }
  co_return to_hex(digest(DigestKind::md5, rights));
}

Task<> CouchEndpoint::create() {
  const Call call = create_call(specification_.create_params);
  const Reply reply = co_await connection_.exchange(call);
  if (!reply.is_success() && reply.status != 412) throw connection_.failure(reply);
}

Task<Saved> CouchEndpoint::answer(const SaveCheckpoint& save) {
  co_await ensure_full_commit();
  const Json stored = co_await get_document(concat(local_prefix, save.id));
  if (!save.previous.is_reached_by(stored)) throw diverged_error();
  const Call call = checkpoint_call(save, stored);
  const Reply reply = co_await connection_.exchange(call);
  const bool is_read_only = reply.status == 404 || reply.status == 405 || reply.status == 501;
  if (is_read_only && save.side == Side::source) throw forbidden("The source keeps no checkpoints.");
  if (!reply.is_success()) throw connection_.failure(reply);
  co_return Saved{};
}

Task<FilterCode> CouchEndpoint::answer(const ReadFilter& /*read*/) {
  const Selection& selection = specification_.selection;
  std::string id = selection.filter_function()->first;
  const Json design = co_await get_document(std::move(id));
  co_return FilterCode{filter_code(selection, design)};
}

Task<ChangesPage> CouchEndpoint::answer(const ReadChanges& read) {
  for (Json since = read.since;;) {
    const ChangesQuery query{since, std::min<uint64_t>(page_limit_, page_share_.limit()), caught_up_,
                             connection_.heartbeat()};
    const Call call = changes_call(query, specification_.selection);
    const auto read_page = [&query](JsonView json) { return read_changes(json, query.limit); };
    try {
      const Milliseconds asked_at = connection_.loop().now();
      const Reply reply = co_await connection_.exchange(call);
      ChangesPage page = co_await read_json(reply, read_page);
      require_progress(query, page, asked_at);
      caught_up_ = page.caught_up;
      page_share_.grow();
      co_return std::move(page);
    } catch (const Failure& failure) {
      // CouchDB has taken a Coppice server's place, and refuses its sequences instead of starting again.
      if (since.exists() && failure.error.reason().starts_with("Malformed sequence")) {
        since = {};
        continue;
      }
      if (failure.cut_after >= limits::telling_cut_bytes) page_share_.shrink(query.limit);
      if (failure.kind != FailureKind::too_large || page_limit_ == 1) throw;
      page_limit_ = std::max<size_t>(page_limit_ / 16, 1);
    }
  }
}

// Otherwise we would ask the same again, at once and for ever.
void CouchEndpoint::require_progress(const ChangesQuery& query, const ChangesPage& page,
                                     Milliseconds asked_at) {
  const bool has_moved = page.last_seq.text() != query.since.text();
  if (!has_moved && !page.caught_up) throw connection_.nonsense("its feed does not move on");
  const bool is_hasty = query.wait && !has_moved && connection_.loop().now() - asked_at < shortest_wait;
  hasty_feeds_ = is_hasty ? hasty_feeds_ + 1 : 0;
  if (hasty_feeds_ > most_hasty_feeds) throw connection_.nonsense("its feed does not wait for changes");
}

Task<Fetched> CouchEndpoint::answer(const Fetch& fetch) {
  if (fetch.incomplete) co_return co_await fetch_cargo(fetch);
  if (fetch.alone) co_return co_await fetch_alone(fetch.changes.front());
  if (fetch.bases) {
    std::optional<BulkResult> found =
        co_await bulk_get(fetch.changes, AttachmentForm::base64, Superseded::itself);
    co_return found ? Fetched{.parcels = std::move(found->parcels)} : Fetched();
  }
  std::optional<BulkResult> first = co_await bulk_get(fetch.changes, AttachmentForm::stub);
  if (!first) co_return Fetched{.separate = fetch.changes};

  Fetched fetched{.parcels = std::move(first->parcels),
                  .incomplete = std::move(first->incomplete),
                  .separate = std::move(first->separate)};
  std::vector<Revisions> left = std::move(first->with_small_attachments);
  std::optional<BulkResult> second;
  if (!left.empty()) second = co_await bulk_get(left, AttachmentForm::base64);
  if (second) {
    std::move(second->parcels.begin(), second->parcels.end(), std::back_inserter(fetched.parcels));
    std::move(second->incomplete.begin(), second->incomplete.end(), std::back_inserter(fetched.incomplete));
    std::move(second->separate.begin(), second->separate.end(), std::back_inserter(fetched.separate));
    left = std::move(second->with_small_attachments);
  }
  std::move(left.begin(), left.end(), std::back_inserter(fetched.separate));
  co_return std::move(fetched);
}

Task<Missing> CouchEndpoint::answer(const Diff& diff) {
  const auto write = [&diff] { return revs_diff_call(diff); };
  const Call call = co_await connection_.loop().offload(write);
  const Reply reply = co_await connection_.exchange(call);
  co_return co_await read_json(reply, read_revs_diff);
}

Task<Stored> CouchEndpoint::answer(const StoreParcels& store) {
  const auto write = [&store] { return store_call(store); };
  Call call = co_await connection_.loop().offload(write);
  const bool knew_rights = !rights_.empty();
  Stored stored = co_await send(store, call);
  if (stored.refusals.empty()) co_return std::move(stored);
  // A verdict counts only if it came after the rights were read, or a change between the two would go
  // unnoticed. And a cookie that has died makes us anonymous without a word, so these refusals may be only
  // that.
  if (rights_.empty()) rights_ = co_await read_rights();
  call.with_password = true;
  if (!knew_rights || connection_.has_signed_in()) stored = co_await send(store, call);
  stored.rights = rights_;
  co_return std::move(stored);
}

Task<Stored> CouchEndpoint::send(const StoreParcels& store, const Call& call) {
  const Reply reply = co_await connection_.exchange(call);
  Stored stored;
  if (!store.parcels.front().travels_alone()) {
    stored.refusals = co_await read_json(reply, read_bulk_docs);
    name_refused(store.parcels, stored.refusals);
  } else if (std::optional<Error> verdict = verdict_on_document(reply)) {
    const Document& document = store.parcels.front().document;
    stored.refusals.push_back({document.id, document.rev(), std::move(*verdict)});
  } else {
    const auto check = [](JsonView json) {
      if (!json["ok"].is_true()) throw bad_request("it does not say that the document was saved");
    };
    co_await read_json(reply, check);
  }
  co_return std::move(stored);
}

Task<Json> CouchEndpoint::get_document(std::string id) {
  const Call call{.path = document_path(id)};
  const Reply reply = co_await connection_.exchange(call);
  if (reply.status == 404 && connection_.failure(reply).kind != FailureKind::missing_database)
    co_return Json();
  const auto keep = [](JsonView json) { return Json(json); };
  co_return co_await read_json(reply, keep);
}

// Servers that delay their commits sync here, and tell by their start time if they may have lost some.
Task<> CouchEndpoint::ensure_full_commit() {
  const Call call{.method = "POST", .path = "/_ensure_full_commit"};
  const Reply reply = co_await connection_.exchange(call);
  if (reply.status / 100 == 4 && reply.status != 429) co_return;
  if (reply.status == 501) co_return;
  const auto read_start_time = [](JsonView json) { return std::string(json["instance_start_time"].text()); };
  const std::string start_time = co_await read_json(reply, read_start_time);
  const auto is_told = [](const std::string& time) { return !time.empty() && time != "\"0\""; };
  if (is_told(start_time) && is_told(instance_start_time_) && start_time != instance_start_time_)
    throw diverged_error();
}

Task<std::optional<BulkResult>> CouchEndpoint::bulk_get(const std::vector<Revisions>& wanted,
                                                        AttachmentForm form, Superseded superseded) {
  if (!has_bulk_get_) co_return std::nullopt;
  const auto write = [&] { return bulk_get_call(wanted, form, superseded); };
  const Call call = co_await connection_.loop().offload(write);
  const Reply reply = co_await connection_.exchange(call);
  // An older server takes it for a document's id.
  if (reply.status == 400 || reply.status == 404 || reply.status == 405 || reply.status == 415 ||
      reply.status == 501) {
    has_bulk_get_ = false;
    co_return std::nullopt;
  }
  const auto read = [&wanted](JsonView json) { return read_bulk_get(json, wanted); };
  co_return co_await read_json(reply, read);
}

Task<std::vector<Document>> CouchEndpoint::describe(std::string id, std::vector<RevId> revs) {
  const Call call = describe_call(id, std::move(revs));
  const auto transfer = co_await connection_.start(call);
  co_return co_await read_revisions(*transfer);
}

Task<std::vector<Document>> CouchEndpoint::read_revisions(Transfer& transfer) {
  if (transfer.status() == 200 && has_media_type(transfer.header("Content-Type"), "multipart/mixed"))
    co_return co_await read_multipart(transfer);
  const Reply reply = co_await connection_.finish(transfer);
  const bool is_gone = reply.status == 404 && connection_.failure(reply).kind == FailureKind::fatal;
  if (is_gone) co_return std::vector<Document>();
  co_return co_await read_json(reply, read_open_revs);
}

Task<Fetched> CouchEndpoint::fetch_cargo(const Fetch& fetch) {
  Parcel parcel = *fetch.incomplete;
  if (was_cut_ || !is_many_small_files(parcel)) {
    const std::pair revision(parcel.document.id, parcel.document.rev());
    Fetched fetched;
    const bool has_it = co_await download_cargo(connection_, specification_, parcel);
    const bool was_asked_again = asked_again_.erase(revision) > 0;
    if (has_it) {
      fetched.parcels.push_back(std::move(parcel));
    } else if (!was_asked_again) {
      // Most likely it has been replaced and compacted, and then its successor can still come in pieces.
      asked_again_.insert(revision);
      fetched.remaining = fetch.changes;
    }
    if (has_it || !was_asked_again) co_return std::move(fetched);
  }
  try {
    co_return co_await fetch_alone(fetch.changes.front());
  } catch (const Failure& failure) {
    was_cut_ = was_cut_ || failure.cut_after;
    throw;
  }
}

Task<Fetched> CouchEndpoint::fetch_alone(const Revisions& wanted) {
  Fetched fetched;
  Revisions asked = wanted;
  if (wanted.revs.size() > limits::revisions_in_url) {
    asked.revs.resize(limits::revisions_in_url);
    std::vector<RevId>& rest = fetched.remaining.emplace_back(wanted).revs;
    rest.erase(rest.begin(), rest.begin() + limits::revisions_in_url);
  }
  const Call call = open_revs_call(asked);
  const auto transfer = co_await connection_.start(call);
  std::vector<Document> documents = co_await read_revisions(*transfer);
  std::erase_if(documents,
                [&](const Document& document) { return document.id != asked.id || document.revs.empty(); });
  for (RevId& rev : unanswered(asked, documents))
    fetched.refusals.push_back(vanished(asked.id, std::move(rev)));
  for (Document& document : documents) fetched.parcels.push_back({std::move(document)});
  co_return std::move(fetched);
}

Task<std::vector<Document>> CouchEndpoint::read_multipart(Transfer& transfer) {
  std::vector<Document> documents;
  uint64_t held_bytes = 0;
  const auto found = [&](Document document) {
    held_bytes += sizeof(Document) + document.body.size() + document.revs.size() * sizeof(RevId);
    documents.push_back(std::move(document));
  };
  try {
    RevisionsMultipartParser parser(transfer.header("Content-Type"),
                                    {.spool_folder = specification_.spool_folder},
                                    {.found = found, .missing = [](const RevId& /*rev*/) {}});
    for (uint64_t total = 0;;) {
      const std::string bytes = co_await transfer.read();
      if (bytes.empty()) break;
      const auto parse = [&] { parser.feed(bytes); };
      co_await connection_.loop().offload(parse);
      total += bytes.size();
      if (total > limits::spooled_reply_bytes || held_bytes > limits::message_bytes) {
        throw Error("too_large", "The source's reply for one document is too large.");
      }
    }
    parser.finish();
  } catch (const Error& error) {
    if (error.name() != "bad_request") throw;
    throw connection_.nonsense(error.reason());
  }
  co_return std::move(documents);
}

}  // namespace coppice::replication
