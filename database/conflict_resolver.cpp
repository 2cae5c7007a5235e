#include "database/conflict_resolver.hpp"

#include "support/json_writer.hpp"
#include "support/log.hpp"

namespace coppice {
namespace {

constexpr size_t page_size = 1000;

Resolution resolution_of(JsonView choice, const Conflict& conflict) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("revs", conflict.summary.revs);
  for (const JsonMember& member : choice.members()) {
    if (member.raw_name() != "revs") writer.field(member);
  }
  writer.end_object();
  return Resolution::parse(JsonView::trusted(text));
}

}  // namespace

ConflictResolver::ConflictResolver(Database database)
    : database_(std::move(database)), examined_(database_.store().state().update_seq) {}

bool ConflictResolver::step(Choose choose) {
  if (database_.store().is_deleted()) throw missing_database();
  if (ids_.empty()) return find_more();
  resolve(ids_.front(), choose);
  ids_.pop_front();
  return true;
}

bool ConflictResolver::find_more() {
  if (standing_) {
    for (std::string& id : database_.store().read().conflicted_ids(*standing_, page_size))
      ids_.push_back(std::move(id));
    ids_.empty() ? standing_.reset() : standing_->resume_after(ids_.back());
    return true;
  }
  if (const DatabaseState state = database_.store().state(); state.conflict_count == 0) {
    examined_ = std::max(examined_, state.update_seq);
    return false;
  }
  std::vector<DocumentHead> heads = database_.store().read().changes(examined_, page_size);
  for (DocumentHead& head : heads) {
    examined_ = head.sequence;
    if (head.leaves.size() > 1 && !head.leaves[1].deleted) ids_.push_back(std::move(head.id));
  }
  return !heads.empty();
}

void ConflictResolver::resolve(const std::string& id, Choose choose) const try {
  const Conflict conflict = read_conflict(database_, id);
  if (conflict.summary.obstacle.reason == Obstacle::Reason::pending) return;
  const Json choice = choose(conflict);
  if (choice.exists()) resolve_conflict(database_, id, resolution_of(choice, conflict));
} catch (const Error& error) {
  // It has been resolved by other means, or has changed and so will come again.
  if (error.name() == "not_found" || error.name() == "conflict") return;
  write_log(LogLevel::warning, concat("The conflict of `", id, "` was not resolved: ", error.what()));
}

}  // namespace coppice
