#include "engine/access/access_gate.hpp"

#include "engine/database_transaction.hpp"

namespace coppice {
namespace {

Error outdated() { return {std::string(access_outdated), "The access function has changed."}; }

}  // namespace

bool may_send(Rights rights, const RevTree& tree, const Document& document, WriteMode mode) {
  return rights == Rights::write ||
         (rights == Rights::read && mode == WriteMode::replicate && tree.find(document.rev()));
}

AccessGate::AccessGate(const WriteAccess* access, const DatabaseState& state,
                       std::span<OpenDocument> documents)
    : access_(access), documents_(documents) {
  if (!access) return;
  if (access->rule != state.access_rule) {
    if (access->member) throw outdated();
    return;
  }
  if (access->rule == 0) return;
  if (access->member) rights_.assign(documents.size(), Rights::write);
  for (size_t index = 0; index < documents.size(); ++index) {
    OpenDocument& document = documents[index];
    if (is_design_id(document.id)) continue;
    if (document.record.tree.empty()) {
      document.access = DocumentAccess{.rule = access->rule};
      continue;
    }
    DocumentAccess stored = DocumentAccess::decode(document.record.access);
    if (stored.rule != access->rule) {
      if (access->member) throw outdated();
      continue;
    }
    if (access->member) rights_[index] = stored.rights(document.record.tree, *access->member);
    document.access = std::move(stored);
  }
}

Rights AccessGate::rights(const OpenDocument& stored) const {
  return rights_.empty() ? Rights::write : rights_[&stored - documents_.data()];
}

bool AccessGate::may_inherit(const OpenDocument& stored, Sequence body) const {
  return rights_.empty() || body > stored.stored_sequence ||
         (stored.access && stored.access->names(body, *access_->member));
}

void AccessGate::label(OpenDocument& stored, size_t index, const RevId& rev, Sequence body) const {
  if (!stored.access) return;
  const auto nodes = stored.record.tree.nodes();
  uint32_t node = stored.record.tree.index_of(rev);
  if (node == RevTree::none || nodes[node].revision.body != body) return;
  if (nodes[node].revision.deleted) {
    while ((node = nodes[node].parent) != RevTree::none) {
      const Sequence ancestor = nodes[node].revision.body;
      if (ancestor != 0) return stored.access->label(body, stored.access->audience_of(ancestor));
    }
  }
  stored.access->label(body, access_->audiences[index]);
}

}  // namespace coppice
