#include "database/access/labelled_write.hpp"

#include <utility>

#include "database/access/access_rule.hpp"
#include "database/access/private_locals.hpp"
#include "database/access/reindexing.hpp"
#include "database/folder.hpp"
#include "engine/access/access_gate.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// Each failure means that the function changed between running it and the commit.
constexpr int max_attempts = 100;

/// Whom a tombstone with no known ancestor belongs to.
Audience writer_alone(const Database& database, Author author) {
  if (author == Author::server || !database.user().name) return {};
  const Principals writer{user_principal(*database.user().name)};
  return {.readers = writer, .writers = writer};
}

void label(WriteAccess& access, const Database& database, Author author, const AccessRule& rule,
           std::span<Document> documents) {
  access.rule = rule.number;
  access.audiences.clear();
  access.audiences.reserve(documents.size());
  Labeller labeller(database.folder().scripts(), rule);
  for (Document& document : documents) {
    if (is_local_id(document.id) || is_design_id(document.id)) {
      access.audiences.emplace_back();
    } else {
      access.audiences.push_back(document.deleted ? writer_alone(database, author)
                                                  : labeller.audience_of(document));
    }
  }
}

void refresh_if_behind(const Database& database, const DatabaseState& state,
                       std::span<const Document> documents, std::span<const ExpectedState> read) {
  if (state.access_backlog_seq == 0) return;
  std::vector<std::string_view> ids;
  for (const Document& document : documents) ids.emplace_back(document.id);
  for (const ExpectedState& expected : read) ids.emplace_back(expected.id);
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  Reindexing::refresh(database, ids);
}

void label_for_member(WriteAccess& access, const Database& database, std::span<Document> documents,
                      std::span<const ExpectedState> expected) {
  std::optional<DocumentReader> reader = database.store().read();
  const std::shared_ptr<const AccessRule> rule = access_rule_at(database, *reader);
  const DatabaseState state = reader->state();
  // After a failed write, the store is mended only while nobody reads.
  reader.reset();
  access.rule = 0;
  if (!rule) return;
  refresh_if_behind(database, state, documents, expected);
  label(access, database, Author::user, *rule, documents);
}

std::vector<WriteResult> write_as_member(const Database& database, std::vector<Document> documents,
                                         WriteMode mode, WriteOptions options) {
  WriteAccess access{.member = principals_of(database.user())};
  access.renew = [&, expected = options.expected, attempts = 0](std::span<Document> batch) mutable {
    if (++attempts > max_attempts)
      throw Error("service_unavailable", "The access function keeps changing. Try again.");
    label_for_member(access, database, batch, expected);
  };
  access.renew(documents);
  if (access.rule == 0) return database.store().write(std::move(documents), mode, std::move(options));
  options.access = &access;

  const PrivateLocals locals(database.user());
  for (Document& document : documents) locals.to_stored(document.id);
  std::vector<WriteResult> results = database.store().write(std::move(documents), mode, std::move(options));
  for (WriteResult& result : results) locals.to_shown(result.id);
  return results;
}

}  // namespace

std::vector<WriteResult> write_labelled(const Database& database, Author author,
                                        std::vector<Document> documents, WriteMode mode,
                                        WriteOptions options) {
  const std::shared_ptr<const AccessRule> rule = database.security()->access_rule();
  if (!rule) return database.store().write(std::move(documents), mode, std::move(options));
  if (author == Author::user && !database.is_admin())
    return write_as_member(database, std::move(documents), mode, std::move(options));
  // Should the function change meanwhile, the documents join the backlog.
  WriteAccess access;
  label(access, database, author, *rule, documents);
  options.access = &access;
  return database.store().write(std::move(documents), mode, std::move(options));
}

}  // namespace coppice
