#include "database/transaction.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "database/read_filter.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// Every round has a winner, so only a body that itself changes what it read comes near this.
constexpr size_t max_attempts = 1000;

std::optional<DocumentHead> head_of(const DocumentReader& reader, std::string_view id) {
  return std::move(reader.heads({&id, 1}).front());
}

}  // namespace

std::optional<Document> DocumentTransaction::get(std::string_view id) {
  check_document_id(id);
  if (is_local_id(id)) throw bad_request("A transaction or an update cannot read a local document.");
  if (const auto place = written_.find(id); place != written_.end()) {
    const Document& written = writes_[place->second];
    return written.deleted ? std::nullopt : std::optional(written);
  }
  const std::optional<DocumentHead> head = head_of(reader_, id);
  Seen& seen = seen_[std::string(id)] = {.sequence = head ? head->sequence : 0};
  if (!head || head->winner().deleted) return std::nullopt;
  Document document = std::move(reader_.load_winners({&*head, 1}).front());
  const ReadFilter filter(database_);
  if (!filter.may_read(reader_, {&document, 1}).front() || !filter.reveal(document)) return std::nullopt;
  seen.rev = document.rev();
  return document;
}

void DocumentTransaction::put(Document document) {
  if (document.id.empty()) document.id = random_uuid();
  const auto seen = seen_.find(document.id);
  if (document.revs.empty() && seen != seen_.end() && !seen->second.rev.empty())
    document.revs = {seen->second.rev};
  const auto [place, is_new] = written_.try_emplace(document.id, writes_.size());
  if (is_new) writes_.emplace_back();
  writes_[place->second] = std::move(document);
}

std::optional<std::vector<WriteResult>> DocumentTransaction::commit() {
  std::vector<ExpectedState> expected;
  for (const auto& [id, seen] : seen_) expected.push_back({id, seen.sequence});
  written_.clear();
  try {
    return write_all_or_nothing(database_, std::exchange(writes_, {}), WriteMode::edit, std::move(expected));
  } catch (const Error& error) {
    // A stale revision that the caller named would conflict every time.
    if (error.name() != "conflict" || !is_outdated()) throw;
    return std::nullopt;
  }
}

bool DocumentTransaction::is_outdated() const {
  const DocumentReader now = database_.store().read();
  return std::any_of(seen_.begin(), seen_.end(), [&](const auto& entry) {
    const std::optional<DocumentHead> head = head_of(now, entry.first);
    return (head ? head->sequence : 0) != entry.second.sequence;
  });
}

std::vector<WriteResult> transact(const Database& database, FunctionRef<void(DocumentTransaction&)> body) {
  for (size_t attempt = 0; attempt < max_attempts; ++attempt) {
    DocumentTransaction transaction(database);
    body(transaction);
    if (auto results = transaction.commit()) return std::move(*results);
  }
  throw Error("conflict", update_conflict().reason(),
              concat("what was read changed ", max_attempts, " times"));
}

std::optional<RevId> update_document(
    const Database& database, std::string_view id,
    FunctionRef<std::optional<Document>(const std::optional<Document>&)> edit) {
  const std::vector<WriteResult> results = transact(database, [&](DocumentTransaction& transaction) {
    std::optional<Document> edited = edit(transaction.get(id));
    if (!edited) return;
    edited->id = id;
    edited->revs.clear();
    transaction.put(std::move(*edited));
  });
  return results.empty() ? std::nullopt : std::optional(results.front().rev);
}

void purge_document(const Database& database, std::string_view id) {
  std::optional<DocumentHead> head = head_of(database.store().read(), id);
  if (!head) throw not_found("missing");
  const uint64_t most = database.folder().settings()->max_purged_revisions;
  std::vector<RevId> revs;
  // The winner goes last, so that no loser takes its place meanwhile.
  for (; !head->leaves.empty(); head->leaves.pop_back()) {
    revs.push_back(head->leaves.back().id);
    if (revs.size() >= most || head->leaves.size() == 1)
      database.purge({{head->id, std::exchange(revs, {})}});
  }
}

}  // namespace coppice
