#include "replicator/status.hpp"

#include "replicator/specification.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

constexpr size_t longest_peer_text = 1000;

std::string peer_text(JsonView value) { return parameter_text(value).substr(0, longest_peer_text); }

}  // namespace

Error peer_error(JsonView object) { return {peer_text(object["error"]), peer_text(object["reason"])}; }

Refusal Refusal::from_json(JsonView row) {
  const JsonView rev = row["rev"];
  return {row["id"].string(), rev.is_string() ? RevId::parse(rev.string()) : RevId(), peer_error(row)};
}

void Refusal::write_json(JsonWriter& writer) const {
  writer.begin_object().field("id", id);
  if (!rev.empty()) writer.field("rev", rev);
  writer.field("error", error.name()).field("reason", error.reason()).end_object();
}

}  // namespace coppice::replication
