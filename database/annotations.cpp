#include "database/annotations.hpp"

#include "support/json_writer.hpp"

namespace coppice {
namespace {

enum class Losers { live, deleted };

void write_losers(JsonWriter& writer, std::span<const Revision> leaves, Losers which) {
  std::vector<RevId> revs;
  for (const Revision& leaf : leaves.subspan(1)) {
    if (leaf.deleted == (which == Losers::deleted)) revs.push_back(leaf.id);
  }
  if (!revs.empty()) writer.field(which == Losers::live ? "_conflicts" : "_deleted_conflicts", revs);
}

void write_revs_info(JsonWriter& writer, const RevTree& tree) {
  writer.key("_revs_info").begin_array();
  for (const Revision* revision : tree.history(tree.winner().id)) {
    const char* const status = revision->body == 0 ? "missing" : revision->deleted ? "deleted" : "available";
    writer.begin_object().field("rev", revision->id).field("status", status).end_object();
  }
  writer.end_array();
}

}  // namespace

std::string conflict_annotation(std::span<const Revision> leaves) {
  std::string members;
  JsonWriter writer(members);
  write_losers(writer, leaves, Losers::live);
  return members;
}

std::string winner_annotations(const DocumentRecord& record, const ReadOptions& options) {
  std::string members;
  JsonWriter writer(members);
  if (options.revs_info) write_revs_info(writer, record.tree);
  if (options.conflicts) write_losers(writer, record.tree.leaves(), Losers::live);
  if (options.deleted_conflicts) write_losers(writer, record.tree.leaves(), Losers::deleted);
  if (options.local_seq) writer.field("_local_seq", record.sequence);
  return members;
}

}  // namespace coppice
