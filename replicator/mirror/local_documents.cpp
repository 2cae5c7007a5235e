#include "replicator/mirror/local_documents.hpp"

#include <algorithm>
#include <deque>

#include "replicator/mirror/survey.hpp"

namespace coppice::replication {
namespace {

/// CouchDB's notes on its own shards and indexes, and ours on the mirror.
constexpr std::string_view internal_prefixes[] = {"_local/purge-", "_local/shard-sync-", position_map_id};

/// One side's local documents, in the order of their ids.
class LocalListing {
 public:
  explicit LocalListing(Replica& replica) : replica_(replica) {}

  /// Null at the end.
  Document* peek() {
    if (page_.empty() && !ended_) {
      for (Document& document : replica_.local_documents(last_id_)) page_.push_back(std::move(document));
      ended_ = page_.empty();
      if (!ended_) last_id_ = page_.back().id;
    }
    return page_.empty() ? nullptr : &page_.front();
  }

  /// The next one, if it has this id.
  std::optional<Document> take(const std::string& id) {
    if (!peek() || page_.front().id != id) return std::nullopt;
    Document document = std::move(page_.front());
    page_.pop_front();
    return document;
  }

 private:
  Replica& replica_;
  std::deque<Document> page_;
  std::string last_id_;
  bool ended_ = false;
};

/// A write of "0-N" stores "0-(N+1)", so this leaves the target with the source's revision.
Document as_edit(Document document) {
  const std::string rev = document.rev().str();
  const uint64_t counter = parse_integer(std::string_view(rev).substr(rev.find('-') + 1)).value_or(0);
  document.revs.clear();
  if (counter > 1) document.revs.emplace_back(0, concat(counter - 1));
  return document;
}

std::optional<Document> edit_for(const LocalCopy& copy, std::optional<Document> wanted,
                                 std::optional<Document> held) {
  const std::string& id = wanted ? wanted->id : held->id;
  const auto starts_id = [&](std::string_view prefix) { return id.starts_with(prefix); };
  if (copy.left_alone.contains(id) ||
      std::any_of(std::begin(internal_prefixes), std::end(internal_prefixes), starts_id)) {
    return std::nullopt;
  }
  if (!wanted) {
    if (!copy.deletes) return std::nullopt;
    return Document{.id = id, .revs = held->revs, .deleted = true};
  }
  if (copy.map) wanted->body = translate_checkpoint(wanted->body, *copy.map);
  if (held && held->body == wanted->body && held->revs == wanted->revs) return std::nullopt;
  return as_edit(std::move(*wanted));
}

}  // namespace

uint64_t copy_local_documents(const LocalCopy& copy) {
  LocalListing source(copy.source);
  LocalListing target(copy.target);
  std::vector<Document> edits;
  uint64_t written = 0;
  const auto flush = [&] {
    if (edits.empty()) return;
    copy.catch_up();
    written += edits.size();
    copy.target.write_local(std::exchange(edits, {}));
  };
  while (source.peek() || (copy.deletes && target.peek())) {
    const bool source_leads = !target.peek() || (source.peek() && source.peek()->id < target.peek()->id);
    const std::string id = (source_leads ? source : target).peek()->id;
    if (auto edit = edit_for(copy, source.take(id), target.take(id))) edits.push_back(std::move(*edit));
    if (edits.size() == local_documents_per_page) flush();
  }
  flush();
  return written;
}

}  // namespace coppice::replication
