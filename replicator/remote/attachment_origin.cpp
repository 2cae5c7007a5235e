#include "replicator/remote/attachment_origin.hpp"

#include <algorithm>
#include <future>

#include "database/attachments.hpp"
#include "database/folder.hpp"
#include "replicator/remote/couch_endpoint.hpp"
#include "replicator/remote/download.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

constexpr std::string_view setting_name = "attachment_origin";

/// The revision that brought the attachment here may have been replaced, or be an edit of ours, so any will
/// do that has the same bytes.
Task<ContentPtr> find_and_download(Connection& connection, const Specification& pull,
                                   const DocumentRevisions& owner, const Attachment& stub) {
  CouchEndpoint server(connection, pull);
  const std::vector<RevId> leaves;
  for (const std::vector<RevId>* revs : {&leaves, &owner.revs}) {
    std::vector<Document> documents = co_await server.describe(owner.id, *revs);
    for (Document& document : documents) {
      const auto same = std::find_if(document.attachments.begin(), document.attachments.end(),
                                     [&](const Attachment& there) { return there.digest == stub.digest; });
      if (same == document.attachments.end()) continue;
      Attachment wanted = stub;
      wanted.name = same->name;
      document.attachments = {std::move(wanted)};
      Parcel parcel{.document = std::move(document), .cargo = Cargo{{0}}};
      const bool has_it = co_await download_cargo(connection, pull, parcel);
      if (has_it) co_return parcel.document.attachments.front().content;
    }
  }
  co_return nullptr;
}

Detached fetch_on_loop(EventLoop& loop, const Specification& pull, const DocumentRevisions& owner,
                       const Attachment& stub, std::promise<ContentPtr>& outcome) {
  try {
    HttpClient client(loop);
    Connection connection(loop, client, std::get<RemoteAddress>(pull.source), pull.tuning);
    ContentPtr content = co_await find_and_download(connection, pull, owner, stub);
    outcome.set_value(std::move(content));
  } catch (...) {
    outcome.set_exception(std::make_exception_ptr(current_failure().error));
  }
}

// It has a loop of its own, since the caller may be one of the replicator's threads.
ContentPtr fetch(const Specification& pull, const DocumentRevisions& owner, const Attachment& stub) {
  std::promise<ContentPtr> outcome;
  std::future<ContentPtr> content = outcome.get_future();
  EventLoop loop;
  loop.post([&] { fetch_on_loop(loop, pull, owner, stub, outcome); });
  return content.get();
}

}  // namespace

void add_attachment_origin(const Specification& specification) {
  if (!specification.lazy_attachments) return;
  Specification pull = specification.leaves_attachments() ? specification : reversed(specification);
  if (!pull.leaves_attachments()) return;
  const auto& local = std::get<LocalAddress>(pull.target);
  pull.spool_folder = local.folder->engine().spool_folder();
  local.folder->attachment_origins().add(
      local.name, std::get<RemoteAddress>(pull.source).url,
      [pull](const DocumentRevisions& owner, const Attachment& stub) { return fetch(pull, owner, stub); });
}

void note_attachment_origin(const Database& database, const RemoteAddress& origin) {
  const Json note = json_object({{"url", origin.url}, {"user", origin.login ? origin.login->name : ""}});
  if (database.store().read().setting(setting_name) != note.text())
    database.store().set_setting(setting_name, note.text());
}

std::optional<RemoteAddress> noted_attachment_origin(const Database& database) {
  const std::optional<std::string> text = database.store().read().setting(setting_name);
  if (!text) return std::nullopt;
  const JsonView note = JsonView::trusted(*text);
  RemoteAddress origin{.url = note["url"].string()};
  if (std::string user = note["user"].string(); !user.empty()) origin.login = Login{.name = std::move(user)};
  return origin;
}

}  // namespace coppice::replication
