#include "engine/access/document_access.hpp"

#include <utility>

#include "support/bytes.hpp"

namespace coppice {
namespace {

// An ended tenure tells a replica that was away to drop the document. A replica needs only one that it
// overlapped, so a document that goes to and fro keeps few.
constexpr size_t max_ended_tenures_per_principal = 4;
// As many as one revision can name.
constexpr size_t max_ended_tenures = 10'000;
// Every change writes all of a document's labels again, so those of old revisions must not pile up until the
// next compaction.
constexpr size_t max_names_of_older_revisions = 20'000;

bool overlap(const Principals& named, const Principals& held) {
  const bool named_is_shorter = named.size() < held.size();
  const Principals& shorter = named_is_shorter ? named : held;
  const Principals& longer = named_is_shorter ? held : named;
  return std::any_of(shorter.begin(), shorter.end(),
                     [&](const std::string& principal) { return has_principal(longer, principal); });
}

bool has_ended(const Tenure& tenure) { return tenure.left_at != 0; }

/// The readers of the leaves that decide who has access.
class DecidingLeaves {
 public:
  DecidingLeaves(const DocumentAccess& access, const RevTree& tree) : is_deleted_(tree.winner().deleted) {
    for (const RevTree::Node& node : tree.nodes()) {
      if (node.leaf && node.revision.deleted == is_deleted_)
        readers_.push_back(&access.audience_of(node.revision.body).readers);
    }
    std::sort(readers_.begin(), readers_.end());
    readers_.erase(std::unique(readers_.begin(), readers_.end()), readers_.end());
  }

  std::vector<std::string_view> named() const {
    std::vector<std::string_view> all;
    for (const Principals* readers : readers_) all.insert(all.end(), readers->begin(), readers->end());
    if (readers_.size() == 1) return all;
    std::sort(all.begin(), all.end());
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }

  /// Whether a principal that is named gives access by itself.
  bool suffices(std::string_view principal) const {
    return is_deleted_ || readers_.size() == 1 ||
           std::all_of(readers_.begin(), readers_.end(), [&](const Principals* readers) {
             return has_principal(*readers, principal) || has_principal(*readers, every_member);
           });
  }

 private:
  bool is_deleted_;
  std::vector<const Principals*> readers_;
};

/// Leaves the oldest revisions that are not leaves to admins.
void blank_oldest(std::vector<AccessLabel>& labels, const RevTree& tree) {
  std::vector<Sequence> leaves;
  for (const RevTree::Node& node : tree.nodes()) {
    if (node.leaf) leaves.push_back(node.revision.body);
  }
  std::sort(leaves.begin(), leaves.end());
  size_t names = 0;
  Sequence next_from = UINT64_MAX;
  for (auto label = labels.rbegin(); label != labels.rend(); ++label) {
    const auto leaf = std::lower_bound(leaves.begin(), leaves.end(), label->from);
    const Sequence end = std::exchange(next_from, label->from);
    if (leaf != leaves.end() && *leaf < end) continue;
    names += label->audience.readers.size();
    if (names > max_names_of_older_revisions) label->audience = {};
  }
}

/// False if it had to drop the last word on some principal.
bool drop_oldest_ended(std::vector<Tenure>& tenures) {
  std::vector<Tenure> kept;
  std::vector<Sequence> ends;
  for (size_t index = 0; index < tenures.size(); ++index) {
    const size_t later = index + max_ended_tenures_per_principal;
    if (later < tenures.size() && has_ended(tenures[later]) &&
        tenures[later].principal == tenures[index].principal)
      continue;
    if (has_ended(tenures[index])) ends.push_back(tenures[index].left_at);
    kept.push_back(std::move(tenures[index]));
  }
  tenures = std::move(kept);
  if (ends.size() <= max_ended_tenures) return true;
  const auto oldest_kept = ends.end() - max_ended_tenures;
  std::nth_element(ends.begin(), oldest_kept, ends.end());
  return std::erase_if(tenures, [&](const Tenure& tenure) {
           return has_ended(tenure) && tenure.left_at < *oldest_kept;
         }) == 0;
}

}  // namespace

DocumentAccess DocumentAccess::decode(std::string_view bytes) {
  if (bytes.empty()) return {};
  ByteReader reader(bytes);
  DocumentAccess access{.rule = reader.varint()};
  access.labels.resize(reader.count());
  for (AccessLabel& label : access.labels) {
    label.from = reader.varint();
    label.audience.readers.resize(reader.count());
    for (std::string& principal : label.audience.readers) {
      principal = reader.sized();
      if (reader.byte() != 0) label.audience.writers.push_back(principal);
    }
  }
  access.tenures.resize(reader.count());
  for (Tenure& tenure : access.tenures)
    tenure = {std::string(reader.sized()), reader.varint(), reader.varint(), reader.varint()};
  return access;
}

void DocumentAccess::encode(std::string& out) const {
  if (rule == 0 && labels.empty() && tenures.empty()) return;
  put_varint(out, rule);
  put_varint(out, labels.size());
  for (const AccessLabel& label : labels) {
    put_varint(out, label.from);
    put_varint(out, label.audience.readers.size());
    for (const std::string& principal : label.audience.readers) {
      put_sized(out, principal);
      out += static_cast<char>(has_principal(label.audience.writers, principal));
    }
  }
  put_varint(out, tenures.size());
  for (const Tenure& tenure : tenures) {
    put_sized(out, tenure.principal);
    for (const Sequence sequence : {tenure.from, tenure.until, tenure.left_at}) put_varint(out, sequence);
  }
}

const Audience& DocumentAccess::audience_of(Sequence body) const {
  static const Audience nobody;
  const auto after = std::partition_point(labels.begin(), labels.end(),
                                          [&](const AccessLabel& label) { return label.from <= body; });
  return after == labels.begin() ? nobody : std::prev(after)->audience;
}

bool DocumentAccess::names(Sequence body, const Principals& held) const {
  return overlap(audience_of(body).readers, held);
}

Rights DocumentAccess::rights(const RevTree& tree, const Principals& held) const {
  const bool is_deleted = tree.winner().deleted;
  Rights rights = is_deleted ? Rights::none : Rights::write;
  Sequence last_tombstone = 0;
  for (const RevTree::Node& node : tree.nodes()) {
    if (!node.leaf || node.revision.deleted != is_deleted) continue;
    const Audience& audience = audience_of(node.revision.body);
    if (is_deleted) {
      last_tombstone = std::max(last_tombstone, node.revision.body);
      if (overlap(audience.readers, held)) rights = Rights::read;
    } else if (!overlap(audience.readers, held)) {
      return Rights::none;
    } else if (!overlap(audience.writers, held)) {
      rights = Rights::read;
    }
  }
  return is_deleted && overlap(audience_of(last_tombstone).writers, held) ? Rights::write : rights;
}

void DocumentAccess::label(Sequence body, Audience audience) {
  if (labels.empty() || labels.back().audience != audience) labels.push_back({body, std::move(audience)});
}

void DocumentAccess::trim(const RevTree& tree) {
  if (labels.size() < 2) return;
  blank_oldest(labels, tree);
  std::vector<Sequence> bodies;
  for (const RevTree::Node& node : tree.nodes()) bodies.push_back(node.revision.body);
  std::sort(bodies.begin(), bodies.end());
  std::vector<AccessLabel> old = std::exchange(labels, {});
  for (size_t index = 0; index < old.size(); ++index) {
    const auto first = std::lower_bound(bodies.begin(), bodies.end(), old[index].from);
    if (first == bodies.end() || (index + 1 < old.size() && *first >= old[index + 1].from)) continue;
    // The first label also says since when the document has been there.
    label(labels.empty() ? old.front().from : old[index].from, std::move(old[index].audience));
  }
}

bool DocumentAccess::review(const RevTree& tree, Sequence change, Sequence now) {
  const DecidingLeaves leaves(*this, tree);
  const std::vector<std::string_view> named = leaves.named();
  std::vector<std::string_view> continued;
  bool any_ended = false;
  for (Tenure& tenure : tenures) {
    if (has_ended(tenure)) continue;
    const auto place = std::lower_bound(named.begin(), named.end(), tenure.principal);
    const bool is_named = place != named.end() && *place == tenure.principal;
    const bool suffices = is_named && leaves.suffices(tenure.principal);
    if (!is_named || (suffices && tenure.until != 0)) {
      tenure.left_at = change;
      any_ended = true;
    } else {
      continued.push_back(*place);
    }
    if (suffices && tenure.from == 0) tenure.from = now;
    if (!suffices && tenure.from != 0 && tenure.until == 0) tenure.until = now;
  }

  const auto earlier = static_cast<ptrdiff_t>(tenures.size());
  tenures.reserve(tenures.size() + named.size() - continued.size());
  for (const std::string_view principal : named) {
    if (std::binary_search(continued.begin(), continued.end(), principal)) continue;
    tenures.push_back({.principal = std::string(principal), .from = leaves.suffices(principal) ? now : 0});
  }
  std::inplace_merge(
      tenures.begin(), tenures.begin() + earlier, tenures.end(),
      [](const Tenure& left, const Tenure& right) { return left.principal < right.principal; });
  return !any_ended || drop_oldest_ended(tenures);
}

}  // namespace coppice
