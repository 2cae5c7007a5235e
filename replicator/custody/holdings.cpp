#include "replicator/custody/holdings.hpp"

#include "database/change_filter.hpp"
#include "replicator/local/feed.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

/// Strikes from each head's entry in `unproven` the leaves that the push delivered.
void strike_delivered(const Database& database, const DocumentReader& reader, const Holdings::Push& push,
                      std::span<const DocumentHead> heads, std::span<std::vector<Revision>> unproven) {
  const Sequence through = parse_since(database.store(), push.through_seq);
  const ChangesOptions options = feed_options(database, push.selection, {});
  const auto* const listed = std::get_if<IdsFilter>(&options.filter);
  std::set<std::string_view> ids;
  if (listed) ids.insert(listed->ids.begin(), listed->ids.end());

  ChangeFilter filter(database, reader, options, heads);
  for (size_t index = 0; index < heads.size(); ++index) {
    const DocumentHead& head = heads[index];
    const std::vector<Revision> selected = filter.select(head);
    if (head.sequence > through || push.refused.contains(head.id) || (listed && !ids.contains(head.id)))
      continue;
    for (const Revision& leaf : selected) std::erase(unproven[index], leaf);
  }
}

}  // namespace

Holdings Holdings::from_json(JsonView json) {
  Holdings holdings{.instance = json["instance"].string(), .epoch = json["epoch"].string()};
  holdings.pulled.add_json(json["pulled"]);
  for (const JsonView entry : json["pushes"].elements()) {
    Push push{Selection::from_json(entry["selection"]), entry["through_seq"].string()};
    for (const JsonView id : entry["refused"].elements()) push.refused.insert(id.string());
    holdings.pushes.push_back(std::move(push));
  }
  return holdings;
}

void Holdings::write_json(JsonWriter& writer) const {
  writer.begin_object().field("instance", instance).field("epoch", epoch).field("pulled", pulled);
  writer.key("pushes").begin_array();
  for (const Push& push : pushes) {
    writer.begin_object().field("selection", push.selection).field("through_seq", push.through_seq);
    writer.field("refused", std::vector(push.refused.begin(), push.refused.end())).end_object();
  }
  writer.end_array().end_object();
}

void Holdings::set_push(Push push) {
  std::erase_if(pushes, [&](const Push& old) { return old.selection == push.selection; });
  if (push.through_seq.empty()) return;
  if (pushes.size() == limits::remembered_pushes) pushes.erase(pushes.begin());
  pushes.push_back(std::move(push));
}

std::vector<ExpectedState> Holdings::whole_documents(const Database& database, const DocumentReader& reader,
                                                     std::span<const DocumentHead> heads) const {
  std::vector<std::vector<Revision>> unproven;
  for (const DocumentHead& head : heads) {
    std::erase_if(unproven.emplace_back(head.leaves),
                  [&](const Revision& leaf) { return pulled.contains(leaf.body); });
  }
  for (const Push& push : pushes) strike_delivered(database, reader, push, heads, unproven);

  std::vector<ExpectedState> whole;
  for (size_t index = 0; index < heads.size(); ++index) {
    if (unproven[index].empty()) whole.push_back({heads[index].id, heads[index].sequence});
  }
  return whole;
}

}  // namespace coppice::replication
