#include "database/info.hpp"

#include <algorithm>

#include "database/access/share.hpp"
#include "database/changes.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

/// CouchDB 3's file format, which some clients look for. Our own is recorded in the data folder.
constexpr int disk_format_version = 8;

/// About what a document's keys and tree take, or the database's own counters.
constexpr uint64_t record_bytes = 100;

void write_sizes(JsonWriter& writer, const DocumentStore& store, const DatabaseState& state) {
  const uint64_t stored = state.body_bytes + state.attachment_bytes;
  const uint64_t active = stored - std::min(stored, state.stale_bytes);
  // The store's estimate leaves out the latest writes, and clients expect `file` to hold `active`.
  const uint64_t file =
      std::max(store.disk_size(), stored + (state.doc_count + state.deleted_count + 1) * record_bytes);
  writer.key("sizes")
      .begin_object()
      .field("file", file)
      .field("external", active)
      .field("active", active)
      .end_object();
}

}  // namespace

Json database_info(const Database& database) {
  const DocumentStore& store = database.store();
  const std::optional<MemberView> member = MemberView::open(database);
  const DatabaseState state = member ? member->reader().state() : store.state();
  std::string text;
  JsonWriter writer(text);
  writer.begin_object()
      .field("instance_start_time", instance_start_time(store))
      .field("db_name", store.identity().name)
      .field("purge_seq", sequence_text(store, state.purge_seq))
      .field("update_seq", sequence_text(database, state.update_seq));
  if (member) {
    writer.field("sizes", JsonView::trusted(R"({"file":0,"external":0,"active":0})"));
  } else {
    write_sizes(writer, store, state);
  }
  if (!member && state.access_rule != 0)
    writer.field("access_backlog",
                 state.access_backlog_seq - std::min(state.access_backlog_seq, state.access_indexed_seq));
  writer.field("props", JsonView::trusted(store.identity().properties))
      .field("doc_del_count", member ? member->share()->deleted.size() : state.deleted_count)
      .field("doc_count", member ? member->share()->live.size() : state.doc_count)
      .field("disk_format_version", disk_format_version)
      .field("compact_running", store.is_compacting())
      .field("cluster", JsonView::trusted(R"({"q":1,"n":1,"w":1,"r":1})"))
      .end_object();
  return Json::trusted(std::move(text));
}

std::string instance_start_time(const DocumentStore& store) { return concat(store.identity().created_at); }

}  // namespace coppice
