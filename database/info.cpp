#include "database/info.hpp"

#include <algorithm>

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

Json database_info(const DocumentStore& store) {
  const DatabaseState state = store.state();
  std::string text;
  JsonWriter writer(text);
  writer.begin_object()
      .field("instance_start_time", instance_start_time(store))
      .field("db_name", store.identity().name)
      .field("purge_seq", sequence_text(store, state.purge_seq))
      .field("update_seq", sequence_text(store, state.update_seq));
  write_sizes(writer, store, state);
  writer.field("props", JsonView::trusted(store.identity().properties))
      .field("doc_del_count", state.deleted_count)
      .field("doc_count", state.doc_count)
      .field("disk_format_version", disk_format_version)
      .field("compact_running", store.is_compacting())
      .field("cluster", JsonView::trusted(R"({"q":1,"n":1,"w":1,"r":1})"))
      .end_object();
  return Json::trusted(std::move(text));
}

std::string instance_start_time(const DocumentStore& store) { return concat(store.identity().created_at); }

}  // namespace coppice
