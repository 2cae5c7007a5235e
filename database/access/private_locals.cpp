#include "database/access/private_locals.hpp"

#include "support/percent.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// Those who are not signed in share the empty name, which a user whose name is empty does not get.
std::string prefix_for(const User& member) {
  const std::string name = !member.name ? "" : member.name->empty() ? "%" : percent_encode(*member.name);
  return concat(local_prefix, "_member/", name, '/');
}

}  // namespace

PrivateLocals::PrivateLocals(const Database& database)
    : prefix_(database.is_restricted() ? prefix_for(database.user()) : std::string(local_prefix)) {}

PrivateLocals::PrivateLocals(const User& member) : prefix_(prefix_for(member)) {}

void PrivateLocals::to_stored(std::string& id) const {
  if (is_local_id(id)) id.replace(0, local_prefix.size(), prefix_);
}

void PrivateLocals::to_shown(std::string& id) const {
  if (id.starts_with(prefix_)) id.replace(0, prefix_.size(), local_prefix);
}

std::optional<Document> PrivateLocals::get(const DocumentReader& reader, std::string id) const {
  to_stored(id);
  std::optional<Document> document = reader.local(id);
  if (document) to_shown(document->id);
  return document;
}

std::vector<Document> PrivateLocals::list(const DocumentReader& reader, IdRange range, size_t limit) const {
  if (range.begin >= range.end) return {};
  to_stored(range.begin);
  if (is_local_id(range.end)) {
    to_stored(range.end);
  } else {
    range.end = KeyRange::with_prefix(prefix_).end;
  }
  std::vector<Document> documents = reader.list_local(range, limit);
  for (Document& document : documents) to_shown(document.id);
  return documents;
}

}  // namespace coppice
