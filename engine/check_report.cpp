#include "engine/check_report.hpp"

#include "support/json_writer.hpp"

namespace coppice {

void Fault::write_json(JsonWriter& writer) const {
  writer.begin_object().field("part", part);
  if (!id.empty()) writer.field("id", id);
  writer.field("problem", problem).end_object();
}

void CheckReport::add(Fault fault) {
  if (++fault_count <= max_listed_faults) faults.push_back(std::move(fault));
}

void CheckReport::expect_count(std::string_view what, uint64_t recorded, uint64_t found) {
  if (recorded == found) return;
  add({"count", "", concat("The count of ", what, " is ", recorded, ", but there are ", found, '.')});
}

void CheckReport::write_json(JsonWriter& writer) const {
  writer.begin_object().field("ok", fault_count == 0).field("documents", documents);
  writer.field("revisions", revisions).field("attachments", attachments).field("indexes", indexes);
  if (attachments_elsewhere > 0) writer.field("attachments_elsewhere", attachments_elsewhere);
  writer.field("fault_count", fault_count).field("faults", faults).end_object();
}

}  // namespace coppice
