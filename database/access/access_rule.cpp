#include "database/access/access_rule.hpp"

#include <map>
#include <utility>

#include "support/digest.hpp"
#include "support/log.hpp"
#include "support/scope_exit.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// Each costs a row in the index at every change. A larger group is what a role is for.
constexpr size_t max_principals_per_revision = 10'000;
// Each row has the document's id too.
constexpr size_t max_id_bytes_per_revision = size_t{1} << 20;
// Longer than any user's id can be in practice, and short enough for a key.
constexpr size_t max_principal_bytes = 1024;
// Every member's sequence carries it. Only admins choose functions, so it need not resist an attack.
constexpr size_t fingerprint_bytes = 6;

constexpr std::string_view user_prefix = "user:";
constexpr std::string_view role_prefix = "role:";

uint64_t fingerprint_of(std::string_view source) {
  uint64_t number = 0;
  for (const char byte : digest(DigestKind::sha256, source).substr(0, fingerprint_bytes))
    number = number << 8 | static_cast<uint8_t>(byte);
  return number | 1;
}

bool is_no_principal(std::string_view text) {
  if (text == every_member) return false;
  if (!text.starts_with(user_prefix) && !text.starts_with(role_prefix)) return true;
  // These come of a missing field, and must not give whoever signs up under such a name those documents.
  const std::string_view name = text.substr(text.find(':') + 1);
  return name.empty() || name == "undefined" || name == "null" || text.size() > max_principal_bytes;
}

void put_in_order(Principals& principals) {
  std::sort(principals.begin(), principals.end());
  principals.erase(std::unique(principals.begin(), principals.end()), principals.end());
}

void add_live_bodies(std::vector<RevisionRef>& bodies, std::string_view id, const RevTree& tree) {
  for (const RevTree::Node& node : tree.nodes()) {
    if (node.revision.body != 0 && !node.revision.deleted) bodies.push_back({id, node.revision});
  }
}

/// The body whose audience a tombstone takes. A far ancestor is not trusted to stand for a parent that has
/// been compacted away, so then there is none.
Sequence live_parent(const RevTree& tree, RevTree::Node tombstone) {
  while (tombstone.revision.deleted && tombstone.parent != RevTree::none)
    tombstone = tree.nodes()[tombstone.parent];
  return tombstone.revision.deleted ? 0 : tombstone.revision.body;
}

}  // namespace

AccessRule::AccessRule(std::string function_source, uint64_t rule_number)
    : source(std::move(function_source)),
      number(rule_number),
      fingerprint(fingerprint_of(source)),
      holder{.id = "_security", .json = std::make_shared<const Json>(Json::trusted("{}"))} {}

std::shared_ptr<const AccessRule> access_rule_at(const Database& database, const DocumentReader& reader) {
  std::shared_ptr<const AccessRule> rule = database.security()->access_rule();
  if ((rule ? rule->number : 0) == reader.state().access_rule) return rule;
  return Security::load(reader)->access_rule();
}

std::string user_principal(std::string_view name) { return concat(user_prefix, name); }

Principals principals_of(const User& user) {
  Principals principals{std::string(every_member)};
  if (user.name) principals.push_back(user_principal(*user.name));
  for (const std::string& role : user.roles) principals.push_back(concat(role_prefix, role));
  put_in_order(principals);
  return principals;
}

Audience Labeller::audience_of(Document& document) {
  if (!function_) function_.emplace(scripts_, rule_.holder, rule_.source);
  // Neither is final before the commit, and the answer must be the same when it is asked for again.
  std::vector<RevId> revs = std::exchange(document.revs, {});
  std::vector<Attachment> attachments = std::exchange(document.attachments, {});
  const ScopeExit restore([&] {
    document.revs = std::move(revs);
    document.attachments = std::move(attachments);
  });

  Audience audience;
  function_->run(document, audience.readers, audience.writers);
  for (Principals* named : {&audience.readers, &audience.writers}) {
    std::erase_if(*named, is_no_principal);
    put_in_order(*named);
  }
  audience.readers.insert(audience.readers.end(), audience.writers.begin(), audience.writers.end());
  put_in_order(audience.readers);
  const size_t rows = audience.readers.size();
  if (rows <= max_principals_per_revision && rows * document.id.size() <= max_id_bytes_per_revision)
    return audience;
  write_log(LogLevel::warning,
            concat("Only admins have access to ", document.id, ": it names too many users and roles."));
  return {};
}

Audience Labeller::stored_audience(Document& document) try {
  return audience_of(document);
} catch (const Error& error) {
  if (error.name() != "os_process_error") throw;
  function_.reset();
  write_log(LogLevel::warning, concat("Only admins have access to ", document.id, ": ", error.reason()));
  return {};
}

void Labeller::read_ahead(const DocumentReader& reader, std::span<const std::string_view> ids,
                          std::span<const std::optional<DocumentRecord>> records) {
  std::vector<RevisionRef> bodies;
  for (size_t index = 0; index < ids.size(); ++index) {
    if (records[index]) add_live_bodies(bodies, ids[index], records[index]->tree);
  }
  bodies.resize(std::min(bodies.size(), 2 * reader.batch_size()));
  std::vector<Document> loaded = reader.load(bodies);
  for (size_t index = 0; index < bodies.size(); ++index)
    loaded_[bodies[index].revision.body] = std::move(loaded[index]);
}

std::vector<AccessLabel> Labeller::labels_of(const DocumentReader& reader, std::string_view id,
                                             const DocumentRecord& record) {
  std::vector<RevisionRef> live;
  add_live_bodies(live, id, record.tree);
  std::map<Sequence, Audience> audiences;
  std::erase_if(live, [&](const RevisionRef& wanted) {
    auto ready = loaded_.extract(wanted.revision.body);
    if (ready) audiences[ready.key()] = stored_audience(ready.mapped());
    return !ready.empty();
  });
  for (std::span<const RevisionRef> rest = live; !rest.empty();) {
    std::vector<Document> loaded = reader.load(rest.first(std::min(rest.size(), reader.batch_size())));
    for (size_t index = 0; index < loaded.size(); ++index)
      audiences[rest[index].revision.body] = stored_audience(loaded[index]);
    rest = rest.subspan(loaded.size());
  }

  const DocumentAccess before = DocumentAccess::decode(record.access);
  for (const RevTree::Node& node : record.tree.nodes()) {
    if (node.revision.body == 0 || !node.revision.deleted) continue;
    const Sequence parent = live_parent(record.tree, node);
    audiences[node.revision.body] = parent != 0 ? audiences[parent] : before.audience_of(node.revision.body);
  }
  DocumentAccess access;
  for (auto& [body, audience] : audiences) access.label(body, std::move(audience));
  return std::move(access.labels);
}

}  // namespace coppice
