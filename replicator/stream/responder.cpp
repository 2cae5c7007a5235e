#include "replicator/stream/responder.hpp"

#include "database/folder.hpp"
#include "engine/write_limits.hpp"
#include "replicator/local/operations.hpp"
#include "replicator/protocol/cargo.hpp"

namespace coppice::replication {
namespace {

// Tiny records compress to nearly nothing, yet each takes memory. Ten times what a page may hold.
constexpr size_t most_parcels_per_request = 100'000;

RequestMessage parse_request(std::string_view bytes, const std::string& spool_folder) {
  StreamReader reader({.spool_folder = spool_folder, .max_bytes = limits::message_bytes});
  reader.feed(bytes);
  const std::optional<Record> first = reader.next();
  const Json* message = first ? std::get_if<Json>(&*first) : nullptr;
  RequestMessage request = read_request(message ? message->view() : JsonView());
  auto* const store = std::get_if<StoreParcels>(&request.ask);
  WriteTally tally;
  auto* const fetch = std::get_if<Fetch>(&request.ask);
  size_t revisions = 0;
  while (std::optional<Record> record = reader.next()) {
    if (auto* const wanted = fetch ? std::get_if<Revisions>(&*record) : nullptr) {
      revisions += wanted->revs.size();
      if (revisions > most_parcels_per_request)
        throw Error("too_large", "The stream has too many revisions.");
      fetch->changes.push_back(std::move(*wanted));
      continue;
    }
    auto* const parcel = std::get_if<Parcel>(&*record);
    if (!store || !parcel) throw bad_request("The stream has a record that its request does not take.");
    if (store->parcels.size() == most_parcels_per_request)
      throw Error("too_large", "The stream has too many revisions.");
    tally.add(parcel->document);
    store->parcels.push_back(std::move(*parcel));
  }
  if (!reader.is_finished()) throw bad_request("The stream is cut short.");
  return request;
}

void load_cargo(StoreParcels* store, const std::function<ContentPtr()>& cargo) {
  if (!store || store->parcels.size() != 1 || !store->parcels.front().cargo)
    throw bad_request("An upload must end with a request to store one revision, which names its cargo.");
  const ContentPtr bytes = cargo();
  if (cargo_bytes(store->parcels.front()) != bytes->size())
    throw bad_request("An upload has another length than its attachments.");
  unload(store->parcels.front(), bytes);
}

}  // namespace

Responder::Responder(const Database& database, std::string_view request,
                     const std::function<ContentPtr()>& cargo)
    : writer_([this](std::string_view bytes) { output_ += bytes; }) {
  RequestMessage message = parse_request(request, database.folder().engine().spool_folder());
  if (!message.epoch.empty() && message.epoch != epoch_of(database)) throw diverged_error();
  if (cargo) load_cargo(std::get_if<StoreParcels>(&message.ask), cargo);
  if (auto* store = std::get_if<StoreParcels>(&message.ask)) {
    const Stored stored = store_revisions(database, std::move(*store));
    for (const Revisions& gap : stored.gaps) writer_.write(gap);
    writer_.write(to_message(stored));
  } else if (const auto* save = std::get_if<SaveCheckpoint>(&message.ask)) {
    save_checkpoint(database, *save);
    checkpoint_ = {.id = save->id, .body = save->checkpoint, .is_saved = true};
    writer_.write(json_object({{"ok", true}}));
  } else if (const auto* wanted = std::get_if<Fetch>(&message.ask)) {
    fetch(database, *wanted);
  } else {
    open(database, std::get<OpenMessage>(message.ask));
  }
}

void Responder::open(const Database& database, const OpenMessage& message) {
  Opened opened = describe_database(database, message.open);
  writer_.write(to_message(opened));
  checkpoint_ = {.id = message.open.checkpoint_id, .body = std::move(opened.checkpoint)};
  if (!message.feed) return;
  const FeedOptions& options = *message.feed;
  feed_.emplace(database, options.selection, options.start,
                Tuning{.batch_documents = options.page_documents, .batch_bytes = options.page_bytes});
  live_ = options.live;
  first_page_bytes_ = options.first_page_bytes > 0 ? options.first_page_bytes : options.page_bytes;
  heartbeat_ = options.heartbeat;
}

void Responder::fetch(const Database& database, const Fetch& fetch) {
  const Fetched fetched = fetch_revisions(database, fetch, Tuning().batch_bytes);
  for (const Parcel& parcel : fetched.parcels) writer_.write(parcel);
  for (const Revisions& remaining : fetched.remaining) writer_.write(remaining);
  writer_.write(to_message(fetched));
}

void Responder::watch(std::function<void()> listener) {
  if (live_) subscription_ = feed_->watch(std::move(listener));
}

Responder::Progress Responder::next(std::string& out) {
  const Progress progress = feed_ ? write_page() : Progress::done;
  if (progress == Progress::done) {
    writer_.finish();
  } else {
    writer_.flush();
  }
  out += std::exchange(output_, {});
  return progress;
}

Responder::Progress Responder::write_page() {
  ChangesPage page;
  try {
    page = feed_->next(std::max(first_page_bytes_, writer_.plain_bytes() / limits::pages_per_cautious_reply));
  } catch (const Error& error) {
    writer_.write(to_message(error));
    return Progress::done;
  }
  if (feed_->is_idle()) return Progress::waiting;
  for (const Revisions& listed : page.listed) writer_.write(listed);
  for (const Parcel& parcel : page.carried) writer_.write(parcel);
  writer_.write(to_message(page));
  if (!page.caught_up) return Progress::more;
  return live_ ? Progress::waiting : Progress::done;
}

}  // namespace coppice::replication
