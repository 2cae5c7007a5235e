#include "cluster/change_stream.hpp"

#include "cluster/tuning.hpp"
#include "engine/keys.hpp"
#include "support/encoding.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice::mongodb {
namespace {

std::string hex_of(KeyKind kind) { return to_hex(std::string(1, static_cast<char>(kind))); }

/// Matches the ids of the folder's catalog and settings, and of any space's counters.
std::string wanted_ids() {
  std::string spaces;
  for (size_t size = 1; size <= sizeof(uint64_t); ++size)
    spaces += concat(size == 1 ? "" : "|", '0', size, ".{", 2 * size, '}');
  return concat("^(", to_hex(space_prefix(folder_space)), '(', hex_of(KeyKind::database), '|',
                hex_of(KeyKind::setting), ")|(", spaces, ')', hex_of(KeyKind::state), "$)");
}

// Rows are written whole. An "update" only takes a lock.
Bson pipeline() {
  const Bson wanted = Bson("operationType", Bson("$in", BsonArray::of("insert", "replace", "delete")))
                          .add("documentKey._id", Bson("$regex", wanted_ids()));
  return {"pipeline", BsonArray::of(Bson("$match", wanted))};
}

}  // namespace

ChangeStream::~ChangeStream() {
  stopping_ = true;
  thread_.join();
}

// The driver resumes a stream once by itself, which an election outlasts.
void ChangeStream::run() {
  while (!stopping_) {
    try {
      follow();
    } catch (const Error& error) {
      if (error.name() != "service_unavailable") {
        write_log(LogLevel::warning, concat("The change stream starts anew: ", error.what()));
        position_ = connections_.now();
      }
      membership_.report_gap();
      std::this_thread::sleep_for(tuning::stream_wait);
    }
  }
}

void ChangeStream::follow() {
  const Connections::Client client = connections_.take_client();
  const Owned<mongoc_collection_t, mongoc_collection_destroy> collection(
      mongoc_client_get_collection(client.get(), connections_.database().c_str(), table_.collection()));
  const Bson options =
      Bson("maxAwaitTimeMS", tuning::stream_wait.count()).add("startAtOperationTime", position_);
  const Owned<mongoc_change_stream_t, mongoc_change_stream_destroy> stream(
      mongoc_collection_watch(collection.get(), pipeline().get(), options.get()));
  while (!stopping_) {
    const bson_t* document = nullptr;
    if (mongoc_change_stream_next(stream.get(), &document)) {
      pass_on(BsonView(document));
    } else if (bson_error_t error; mongoc_change_stream_error_document(stream.get(), &error, &document)) {
      throw Failure(error, document);
    }
    report_gap_or_silence();
  }
}

void ChangeStream::pass_on(const BsonView& event) try {
  position_ = event["clusterTime"].time();
  if (membership_.has_session(event["lsid"]["id"].bytes())) return;
  connections_.advance(position_);
  const std::string key = Table::key_at(event["documentKey"]["_id"].text(), 0);
  const std::vector<Entry> entries = Entry::all_in(event["fullDocument"]["v"].bytes());
  if (entries.empty()) return listener_.on_change(key, std::nullopt);
  listener_.on_change(key, entries.front().bytes.value_or(""));
} catch (const Error& error) {
  if (error.name() == "service_unavailable") throw;
  write_log(LogLevel::warning, concat("Word of another node's commit was not passed on: ", error.what()));
  membership_.report_gap();
}

void ChangeStream::report_gap_or_silence() try {
  if (membership_.take_gap()) listener_.on_gap();
  // Through mongos, an event waits until every shard has written something later, which may take ten seconds.
  const auto now = std::chrono::steady_clock::now();
  if (!table_.is_sharded() || now < next_silence_) return;
  next_silence_ = now + tuning::silence_interval;
  listener_.on_silence();
} catch (const Error& error) {
  write_log(LogLevel::debug, concat("Catching up with the other nodes will be tried again: ", error.what()));
  membership_.report_gap();
}

}  // namespace coppice::mongodb
