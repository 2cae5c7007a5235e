// Database's read path.
#include <algorithm>

#include "database/access/private_locals.hpp"
#include "database/annotations.hpp"
#include "database/attachments.hpp"
#include "database/database.hpp"
#include "database/merge/rules.hpp"
#include "database/partition.hpp"
#include "database/read_filter.hpp"
#include "engine/rev_descent.hpp"

namespace coppice {
namespace {

using Which = RevisionRequest::Which;

/// Trees are small next to bodies, so more of them are read at once.
constexpr size_t tree_batch = 512;
constexpr size_t min_tree_worth_shortening = 32;

/// The records for a batch of requests. Replicators ask for a document's leaves one after another, and those
/// requests share one tree.
class RecordBatch {
 public:
  template <class Request>
  RecordBatch(const DocumentReader& reader, const ReadFilter& filter, std::span<const Request> requests) {
    std::vector<std::string_view> ids;
    ids.reserve(requests.size());
    places_.reserve(requests.size());
    for (const Request& request : requests) {
      if (ids.empty() || ids.back() != request.id) ids.push_back(request.id);
      places_.push_back(ids.size() - 1);
    }
    records_ = filter.records(reader, ids);
  }

  /// Null if that request's document is unknown.
  const DocumentRecord* operator[](size_t index) const {
    const std::optional<DocumentRecord>& record = records_[places_[index]];
    return record ? &*record : nullptr;
  }

 private:
  std::vector<std::optional<DocumentRecord>> records_;
  std::vector<size_t> places_;
};

/// Appends the leaves that have succeeded the nodes at these places.
void select_latest(const RevTree& tree, std::span<const uint32_t> outdated,
                   FunctionRef<bool()> has_merge_rules, std::vector<Revision>& out) {
  bool has_tombstone = false;
  for (Revision& leaf : leaves_below_any(tree, outdated)) {
    has_tombstone |= leaf.deleted;
    out.push_back(std::move(leaf));
  }
  // A merge may have closed this branch since the feed named it. Its tombstone alone would make the document
  // look deleted on the peer.
  if (has_tombstone && !tree.winner().deleted && has_merge_rules()) out.push_back(tree.winner());
}

/// Appends what a request asks for, in order of id as CouchDB does. Those that cannot be had come last, with
/// no body.
void select_revisions(const RevisionRequest& request, const DocumentRecord* record,
                      const ReadOptions& options, FunctionRef<bool()> has_merge_rules,
                      std::vector<Revision>& out) {
  const size_t start = out.size();
  if (request.which == Which::listed) {
    std::vector<uint32_t> outdated;
    for (const RevId& rev : request.revs) {
      const Revision* const known = record ? record->tree.find(rev) : nullptr;
      if (known && options.latest && !record->tree.is_leaf(rev)) {
        outdated.push_back(record->tree.index_of(rev));
      } else {
        out.push_back(known ? *known : Revision{.id = rev});
      }
    }
    if (record && !outdated.empty()) select_latest(record->tree, outdated, has_merge_rules, out);
  } else if (record && request.which == Which::winner) {
    out.push_back(record->tree.winner());
  } else if (record) {
    for (Revision& leaf : record->tree.leaves()) out.push_back(std::move(leaf));
  }
  if (out.size() == start) out.emplace_back();

  const auto first = out.begin() + static_cast<ptrdiff_t>(start);
  std::sort(first, out.end(), [](const Revision& left, const Revision& right) {
    return (left.body == 0) != (right.body == 0) ? right.body == 0 : left.id < right.id;
  });
  out.erase(std::unique(first, out.end()), out.end());
}

/// The generation of the newest of `held` that is `rev` or its ancestor, or 0.
uint64_t newest_held_generation(const RevTree& tree, const RevId& rev, std::vector<RevId> held) {
  std::sort(held.begin(), held.end());
  for (const Revision* ancestor : tree.history(rev)) {
    if (std::binary_search(held.begin(), held.end(), ancestor->id)) return ancestor->id.generation();
  }
  return 0;
}

void open_attachments(const Database& database, const DocumentReader& reader, Document& document,
                      const ReadOptions& options, uint64_t after_generation = 0) {
  for (Attachment& stub : document.attachments) {
    if (!options.only_attachment.empty() && stub.name != options.only_attachment) continue;
    // A peer that sent no revpos left 0, and then we cannot tell who has the bytes.
    const uint64_t revpos = stub.revpos.value_or(0);
    if (revpos == 0 || revpos > after_generation)
      stub.content = open_or_fetch(database, reader, document.id, stub);
  }
}

/// Answers requests from one snapshot.
class RequestReader {
 public:
  RequestReader(const Database& database, const ReadOptions& options)
      : database_(database), reader_(database.store().read()), filter_(database), options_(options) {}

  void run(std::span<const RevisionRequest> requests, Database::ReadVisitor visit) {
    const size_t body_batch = requests.size() > 1 ? reader_.batch_size() : 1;
    for (size_t done = 0; done < requests.size();) {
      const auto batch = requests.subspan(done, std::min({requests.size() - done, tree_batch, body_batch}));
      const RecordBatch records(reader_, filter_, batch);
      for (size_t next = 0; next < batch.size();) {
        const size_t count = load(batch, records, next, body_batch);
        for (size_t index = 0; index < count; ++index, ++next) {
          assemble(batch[next], records[next], index);
          if (!visit(done + next, results_)) return;
        }
      }
      done += batch.size();
    }
  }

 private:
  /// Loads the bodies of the requests from `first` on, until there are `wanted`. Returns how many requests
  /// that was.
  size_t load(std::span<const RevisionRequest> requests, const RecordBatch& records, size_t first,
              size_t wanted) {
    selected_.clear();
    starts_.assign(1, 0);
    std::vector<RevisionRef> stored;
    for (size_t index = first; index < requests.size() && stored.size() < wanted; ++index) {
      select_revisions(
          requests[index], records[index], options_, [this] { return has_merge_rules(); }, selected_);
      for (size_t at = starts_.back(); at < selected_.size(); ++at) {
        if (selected_[at].body != 0) stored.push_back({requests[index].id, selected_[at]});
      }
      starts_.push_back(selected_.size());
    }
    bodies_ = reader_.load(stored);
    next_body_ = 0;
    return starts_.size() - 1;
  }

  void assemble(const RevisionRequest& request, const DocumentRecord* record, size_t index) {
    results_.clear();
    for (size_t at = starts_[index]; at < starts_[index + 1]; ++at) {
      ReadResult& result = results_.emplace_back();
      if (selected_[at].body != 0) {
        result.document = std::move(bodies_[next_body_++]);
        if (filter_.reveal(result.document)) {
          complete(result, request, *record);
          continue;
        }
      }
      result = {.document = {.id = request.id}, .missing = true};
      if (request.which != Which::listed) {
        // Naming a hidden revision would tell of it.
        if (results_.size() > 1) results_.pop_back();
      } else if (!selected_[at].id.empty()) {
        result.document.revs = {selected_[at].id};
      }
    }
  }

  void complete(ReadResult& result, const RevisionRequest& request, const DocumentRecord& record) {
    Document& document = result.document;
    if (!document.attachments.empty() && !request.atts_since.empty()) {
      open_attachments(database_, reader_, document, options_,
                       newest_held_generation(record.tree, document.rev(), request.atts_since));
    } else if (options_.attachments) {
      open_attachments(database_, reader_, document, options_);
    }
    if (options_.revs && document.rev().generation() > 1) {
      add_history(document, record.tree);
    }
    if (request.which == Which::winner) result.annotations = winner_annotations(record, options_);
  }

  /// Every merge leaves a tombstone, and each would repeat the whole trunk. So for a replicator, which asks
  /// with `latest`, a tombstone's history ends at the first revision that this reply has given already. The
  /// reply as a whole still holds the same tree.
  void add_history(Document& document, const RevTree& tree) {
    const bool may_shorten = options_.latest && tree.size() >= min_tree_worth_shortening && has_merge_rules();
    if (may_shorten && given_id_ != document.id) {
      given_id_ = document.id;
      given_.assign(tree.size(), false);
    }
    const auto nodes = tree.nodes();
    uint32_t node = tree.index_of(document.rev());
    document.revs.reserve(std::min<uint64_t>(document.rev().generation(), tree.size()));
    while ((node = nodes[node].parent) != RevTree::none) {
      document.revs.push_back(nodes[node].revision.id);
      if (!may_shorten) continue;
      if (given_[node] && document.deleted) break;
      given_[node] = true;
    }
  }

  bool has_merge_rules() {
    if (!merge_rules_) merge_rules_ = database_.merge_rules();
    return !merge_rules_->empty();
  }

  const Database& database_;
  DocumentReader reader_;
  ReadFilter filter_;
  const ReadOptions& options_;

  std::vector<Revision> selected_;
  /// Where each loaded request's revisions start in selected_, and where the last one's end.
  std::vector<size_t> starts_;
  std::vector<Document> bodies_;
  size_t next_body_ = 0;
  std::vector<ReadResult> results_;

  std::shared_ptr<const MergeRules> merge_rules_;
  /// Which of one document's revisions the reply has given as ancestors, by their places in its tree.
  std::string given_id_;
  std::vector<bool> given_;
};

bool needs_tree(const RevisionRequest& request, const ReadOptions& options) {
  return request.which != Which::winner || !request.atts_since.empty() || options.revs || options.revs_info ||
         options.conflicts || options.deleted_conflicts || options.local_seq;
}

ReadResult read_winner(const Database& database, const ReadFilter& filter, std::string_view id,
                       const ReadOptions& options) {
  // Attachments must come from the snapshot that names them.
  const std::optional<DocumentReader> reader =
      options.attachments ? std::optional(database.store().read()) : std::nullopt;
  std::optional<Document> winner = reader ? reader->winner(id) : database.store().winner(id);
  if (!winner || !filter.reveal(*winner)) return {.missing = true};
  if (reader) open_attachments(database, *reader, *winner, options);
  return {.document = std::move(*winner)};
}

ReadResult read_local(const Database& database, const RevisionRequest& request) {
  std::optional<Document> local = PrivateLocals(database).get(database.store().read(), request.id);
  if (!local || (!request.revs.empty() && request.revs.front() != local->rev())) return {.missing = true};
  return {.document = std::move(*local)};
}

MissingRevisions find_missing(const DocumentRevisions& offered, const DocumentRecord* record) {
  MissingRevisions lack;
  for (const RevId& rev : offered.revs) {
    if (!record || !record->tree.find(rev)) lack.missing.push_back(rev);
  }
  if (lack.missing.empty()) return lack;
  lack.id = offered.id;
  std::sort(lack.missing.begin(), lack.missing.end());
  if (!record) return lack;
  for (const Revision& leaf : record->tree.leaves()) {
    if (leaf.id.generation() < lack.missing.back().generation()) lack.possible_ancestors.push_back(leaf.id);
  }
  std::sort(lack.possible_ancestors.begin(), lack.possible_ancestors.end());
  return lack;
}

}  // namespace

ReadResult Database::get(std::string_view id, const RevId& rev, const ReadOptions& options) const {
  RevisionRequest request{.id = std::string(id)};
  if (!rev.empty()) {
    request.which = Which::listed;
    request.revs = {rev};
  }
  return get(request, options);
}

ReadResult Database::get(const RevisionRequest& request, const ReadOptions& options) const {
  if (is_partitioned()) check_partitioned_id(request.id);
  if (is_design_id(request.id)) require_design_access();
  ReadResult result;
  if (is_local_id(request.id)) {
    result = read_local(*this, request);
  } else if (const ReadFilter filter(*this); !filter.access_rule() && !needs_tree(request, options)) {
    result = read_winner(*this, filter, request.id, options);
  } else {
    read({&request, 1}, options, [&](size_t /*index*/, std::span<ReadResult> results) {
      result = std::move(results.front());
      return false;
    });
  }
  if (result.missing) throw not_found("missing");
  if (result.document.deleted && request.which == Which::winner) throw not_found("deleted");
  return result;
}

void Database::read(std::span<const RevisionRequest> requests, const ReadOptions& options,
                    ReadVisitor visit) const {
  RequestReader(*this, options).run(requests, visit);
}

bool Database::reveal(Document& document) const {
  const ReadFilter filter(*this);
  if (filter.access_rule() && !filter.may_read(store().read(), {&document, 1}).front()) return false;
  return filter.reveal(document);
}

std::vector<MissingRevisions> Database::revs_diff(std::span<const DocumentRevisions> offered) const {
  const DocumentReader reader = store().read();
  const ReadFilter filter(*this);
  std::vector<MissingRevisions> lacks;
  while (!offered.empty()) {
    const auto batch = offered.first(std::min(offered.size(), tree_batch));
    const RecordBatch records(reader, filter, batch);
    for (size_t index = 0; index < batch.size(); ++index) {
      MissingRevisions lack = find_missing(batch[index], records[index]);
      if (!lack.missing.empty()) lacks.push_back(std::move(lack));
    }
    offered = offered.subspan(batch.size());
  }
  return lacks;
}

}  // namespace coppice
