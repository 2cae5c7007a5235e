#include "database/read_filter.hpp"

#include <utility>

#include "database/access/access_rule.hpp"
#include "database/folder.hpp"
#include "database/system_rules.hpp"

namespace coppice {

ReadFilter::ReadFilter(const Database& database) : database_(database) {
  if (database.user().is_server_admin()) return;
  const std::shared_ptr<const Security> security = database.security();
  if (security->is_admin(database.user())) return;
  rules_ = database.system_rules();
  access_rule_ = security->access_rule();
  if (access_rule_) principals_ = principals_of(database.user());
}

ReadFilter::ReadFilter(const Database& database, const DocumentReader& reader) : ReadFilter(database) {
  if (!access_rule_ && (reader.state().access_rule == 0 || database.is_admin())) return;
  access_rule_ = access_rule_at(database, reader);
  principals_ = access_rule_ ? principals_of(database.user()) : Principals();
}

std::vector<std::optional<LabelledRecord>> ReadFilter::labelled(const DocumentReader& reader,
                                                                std::span<const std::string_view> ids) const {
  std::vector<std::optional<DocumentRecord>> records = reader.records(ids);
  std::vector<std::optional<LabelledRecord>> all(ids.size());
  bool any_outdated = false;
  for (size_t index = 0; index < ids.size(); ++index) {
    if (!records[index]) continue;
    DocumentAccess access = DocumentAccess::decode(records[index]->access);
    if (is_design_id(ids[index])) {
      access.labels = design_labels();
    } else if (access.rule != access_rule_->number) {
      any_outdated = true;
      continue;
    }
    all[index] = {*std::exchange(records[index], std::nullopt), std::move(access)};
  }
  if (!any_outdated) return all;

  Labeller labeller(database_.folder().scripts(), *access_rule_);
  labeller.read_ahead(reader, ids, records);
  for (size_t index = 0; index < ids.size(); ++index) {
    if (!records[index]) continue;
    DocumentAccess access = DocumentAccess::decode(records[index]->access);
    access.labels = labeller.labels_of(reader, ids[index], *records[index]);
    all[index] = {std::move(*records[index]), std::move(access)};
  }
  return all;
}

void ReadFilter::narrow(LabelledRecord& labelled) const {
  RevTree& tree = labelled.record.tree;
  if (labelled.access.labels.size() == 1) return;
  std::vector<RevId> hidden_leaves;
  for (uint32_t index = 0; index < tree.size(); ++index) {
    const RevTree::Node& node = tree.nodes()[index];
    if (node.revision.body == 0 || labelled.access.names(node.revision.body, principals_)) continue;
    if (node.leaf) hidden_leaves.push_back(node.revision.id);
    tree.forget_body(index);
  }
  if (!hidden_leaves.empty()) tree.purge(hidden_leaves);
}

std::vector<std::optional<DocumentRecord>> ReadFilter::records(const DocumentReader& reader,
                                                               std::span<const std::string_view> ids) const {
  if (!access_rule_) return reader.records(ids);
  std::vector<std::optional<DocumentRecord>> visible;
  visible.reserve(ids.size());
  for (std::optional<LabelledRecord>& found : labelled(reader, ids)) {
    std::optional<DocumentRecord>& record = visible.emplace_back();
    if (!found || found->access.rights(found->record.tree, principals_) == Rights::none) continue;
    narrow(*found);
    record = std::move(found->record);
  }
  return visible;
}

std::optional<DocumentRecord> ReadFilter::record(const DocumentReader& reader, std::string_view id) const {
  return std::move(records(reader, {&id, 1}).front());
}

std::vector<std::optional<DocumentHead>> ReadFilter::heads(const DocumentReader& reader,
                                                           std::span<const std::string_view> ids) const {
  if (!access_rule_) return reader.heads(ids);
  const auto found = records(reader, ids);
  std::vector<std::optional<DocumentHead>> heads(ids.size());
  for (size_t index = 0; index < ids.size(); ++index) {
    if (found[index])
      heads[index] = {std::string(ids[index]), found[index]->sequence, found[index]->tree.leaves()};
  }
  return heads;
}

std::vector<bool> ReadFilter::may_read(const DocumentReader& reader,
                                       std::span<const Document> revisions) const {
  std::vector<bool> allowed(revisions.size(), true);
  if (!access_rule_) return allowed;
  std::vector<std::string_view> ids;
  for (const Document& revision : revisions) ids.emplace_back(revision.id);
  const auto found = records(reader, ids);
  for (size_t index = 0; index < ids.size(); ++index) {
    const Revision* const known = found[index] ? found[index]->tree.find(revisions[index].rev()) : nullptr;
    allowed[index] = known && known->body != 0;
  }
  return allowed;
}

std::vector<bool> ReadFilter::may_write(const DocumentReader& reader,
                                        std::span<const std::string_view> ids) const {
  if (!access_rule_) return std::vector<bool>(ids.size(), true);
  std::vector<bool> allowed;
  for (const std::optional<LabelledRecord>& found : labelled(reader, ids))
    allowed.push_back(!found || found->access.rights(found->record.tree, principals_) == Rights::write);
  return allowed;
}

bool ReadFilter::apply_rules(Document& document) const {
  if (is_local_id(document.id)) return true;
  if (is_design_id(document.id)) return !database_.holds_users();
  return rules_->before_read(database_, document);
}

}  // namespace coppice
