#include "database/partition.hpp"

#include "database/access/share.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

constexpr size_t scan_batch = 1000;

void check_partition_name(std::string_view partition) {
  const auto refusal = [](const char* reason) { return Error("illegal_partition", reason); };
  if (partition.empty()) throw refusal("Partition must not be empty");
  if (!is_utf8(partition)) throw refusal("Partition must be valid UTF-8");
  if (partition.starts_with('_')) throw refusal("Partition must not start with an underscore");
  if (partition.find(':') != std::string_view::npos) throw refusal("Partition must not contain a colon");
}

uint64_t count_deleted(const DocumentReader& reader, std::string_view partition) {
  // Listings leave tombstones out, so only the changes name them.
  uint64_t unseen = reader.state().deleted_count;
  uint64_t count = 0;
  for (Sequence from = 0; unseen > 0;) {
    const std::vector<DocumentHead> heads = reader.changes(from, scan_batch);
    if (heads.empty()) break;
    for (const DocumentHead& head : heads) {
      if (!head.winner().deleted) continue;
      --unseen;
      if (partition_of(head.id) == partition) ++count;
    }
    from = heads.back().sequence;
  }
  return count;
}

}  // namespace

std::string_view partition_of(std::string_view id) {
  const size_t colon = id.find(':');
  return id.starts_with('_') || colon == std::string_view::npos ? std::string_view() : id.substr(0, colon);
}

IdRange partition_range(std::string_view partition) {
  return {.begin = concat(partition, ':'), .end = concat(partition, static_cast<char>(':' + 1))};
}

void check_partition(const Database& database, std::string_view partition) {
  check_partition_name(partition);
  if (!database.is_partitioned()) throw bad_request("database is not partitioned");
}

void check_partitioned_id(std::string_view id) {
  if (is_design_id(id) || is_local_id(id)) return;
  const size_t colon = id.find(':');
  if (colon == std::string_view::npos) throw Error("illegal_docid", "Doc id must be of form partition:id");
  check_partition_name(id.substr(0, colon));
  check_document_id(id.substr(colon + 1));
}

PartitionInfo partition_info(const Database& database, std::string_view partition) {
  check_partition(database, partition);
  const std::optional<MemberView> member = MemberView::open(database);
  const DocumentReader reader = member ? member->reader() : database.store().read();
  PartitionInfo info{.deleted_count =
                         member ? Share::within(member->share()->deleted, partition_range(partition)).size()
                                : count_deleted(reader, partition)};
  for (IdRange range = partition_range(partition);;) {
    const std::vector<DocumentHead> heads =
        member ? member->list(range, reader.batch_size()) : reader.list(range, reader.batch_size());
    if (heads.empty()) return info;
    for (const Document& document : reader.load_winners(heads)) {
      ++info.doc_count;
      info.bytes += document.body.size();
      for (const Attachment& attachment : document.attachments) info.bytes += attachment.length;
    }
    range.resume_after(heads.back().id);
  }
}

}  // namespace coppice
