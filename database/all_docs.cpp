#include "database/all_docs.hpp"

#include <algorithm>

#include "database/access/private_locals.hpp"
#include "database/access/share.hpp"
#include "database/batched_cursor.hpp"
#include "database/changes.hpp"
#include "database/partition.hpp"

namespace coppice {
namespace {

void confine(IdRange& range, const std::string& begin, const std::string& end) {
  range.begin = std::max(range.begin, begin);
  range.end = std::min(range.end, end);
}

void confine_to_prefix(IdRange& range, std::string_view prefix) {
  const KeyRange bounds = KeyRange::with_prefix(prefix);
  confine(range, bounds.begin, bounds.end);
}

/// As in CouchDB, a key that is no string sets no bound.
std::optional<std::string> id_bound(JsonView key, const std::optional<std::string>& doc_id) {
  return key.is_string() ? key.string() : doc_id;
}

IdRange id_range(Listing listing, const ViewQuery& query) {
  const std::optional<std::string> start = id_bound(query.start_key, query.start_key_doc_id);
  const std::optional<std::string> end = id_bound(query.end_key, query.end_key_doc_id);
  IdRange range{.direction = query.direction};
  if (query.direction == Direction::ascending) {
    if (start) range.begin = *start;
    if (end) range.end = query.inclusive_end ? key_after(*end) : *end;
  } else {
    if (start) range.end = key_after(*start);
    if (end) range.begin = query.inclusive_end ? *end : key_after(*end);
  }
  if (listing != Listing::all)
    confine_to_prefix(range, listing == Listing::design ? design_prefix : local_prefix);
  if (query.partition) {
    const IdRange partition = partition_range(*query.partition);
    confine(range, partition.begin, partition.end);
  }
  // A range that ends before it starts is empty, and lies at its start.
  if (range.end < range.begin) {
    if (query.direction == Direction::ascending) range.end = range.begin;
    range.begin = range.end;
  }
  return range;
}

uint64_t count_design_documents(const DocumentReader& reader) {
  IdRange range;
  confine_to_prefix(range, design_prefix);
  uint64_t count = 0;
  reader.scan_ids(range, [&](std::string_view /*id*/) { return ++count > 0; });
  return count;
}

class ListingCursor : public BatchedCursor {
 protected:
  /// `offset` is nothing where it has no meaning.
  ListingCursor(const Database& database, Listing listing, const ViewQuery& query,
                std::optional<MemberView> member, DocumentReader reader, std::optional<uint64_t> offset)
      : BatchedCursor(database, query),
        member_(std::move(member)),
        reader_(std::move(reader)),
        include_docs_(query.include_docs) {
    head_.total_rows = head_.offset = to_json(nullptr);
    if (query.update_seq) head_.update_seq = to_json(nullptr);
    if (listing == Listing::local) return;
    const uint64_t all = member_ ? member_->share()->live.size() : reader_.state().doc_count;
    const uint64_t total = listing == Listing::all ? all : count_design_documents(reader_);
    head_.total_rows = to_json(total);
    if (offset) head_.offset = to_json(std::min(*offset, total));
    if (query.update_seq) head_.update_seq = to_json(sequence_text(database, reader_.state().update_seq));
  }

  size_t batch_size(size_t wanted) const {
    return include_docs_ ? std::min(wanted, reader_.batch_size()) : wanted;
  }

  void add(DocumentHead head) {
    write_row(head.id, head.winner().id, head.winner().deleted ? R"(,"deleted":true})" : "}");
    if (include_docs_) {
      end_row_with_document(std::move(head));
    } else {
      end_row();
    }
  }

  void add_local(const Document& document) {
    write_row(document.id, document.rev(), "}");
    if (include_docs_) append_document(row_text() += R"(,"doc":)", document);
    end_row();
  }

  /// Nothing unless the user is restricted.
  const std::optional<MemberView> member_;
  const DocumentReader reader_;

 private:
  void write_row(std::string_view id, const RevId& rev, std::string_view value_end) {
    quoted_id_.clear();
    append_json_string(quoted_id_, id);
    std::string& out = row_text();
    out.append(R"("id":)").append(quoted_id_).append(R"(,"key":)").append(quoted_id_);
    JsonWriter(out += R"(,"value":{"rev":)").value(rev);
    out += value_end;
  }

  const bool include_docs_;
  std::string quoted_id_;
};

class RangeCursor final : public ListingCursor {
 public:
  RangeCursor(const Database& database, Listing listing, const ViewQuery& query,
              std::optional<MemberView> member, ListingStart start)
      : ListingCursor(database, listing, query, std::move(member), std::move(start.reader), start.offset),
        range_(std::move(start.range)) {}

 private:
  void fill(size_t wanted) override {
    std::vector<DocumentHead> heads =
        member_ ? member_->list(range_, batch_size(wanted)) : reader_.list(range_, batch_size(wanted));
    if (!heads.empty()) range_.resume_after(heads.back().id);
    for (DocumentHead& head : heads) add(std::move(head));
    load_documents(reader_);
  }

  IdRange range_;
};

class LocalCursor final : public ListingCursor {
 public:
  LocalCursor(const Database& database, const ViewQuery& query)
      : ListingCursor(database, Listing::local, query, std::nullopt, database.store().read(), std::nullopt),
        range_(id_range(Listing::local, query)),
        skip_(query.skip) {}

 private:
  /// These come with their bodies, whose size is not known beforehand.
  static constexpr size_t max_documents = 64;

  void fill(size_t wanted) override {
    while (batch_rows() == 0) {
      const std::vector<Document> documents = PrivateLocals(database_).list(
          reader_, range_, std::min<uint64_t>(skip_ > 0 ? skip_ : wanted, max_documents));
      if (documents.empty()) return;
      range_.resume_after(documents.back().id);
      if (skip_ > 0) {
        skip_ -= documents.size();
      } else {
        for (const Document& document : documents) add_local(document);
      }
    }
  }

  IdRange range_;
  uint64_t skip_;
};

/// One row for each key, whether or not there is such a document.
class KeysCursor final : public ListingCursor {
 public:
  KeysCursor(const Database& database, Listing listing, const ViewQuery& query,
             const std::optional<MemberView>& member)
      : ListingCursor(database, listing, query, member, member ? member->reader() : database.store().read(),
                      std::nullopt),
        json_(query.keys) {
    for (const JsonView key : json_.view().elements()) keys_.push_back(key);
    if (query.direction == Direction::descending) std::reverse(keys_.begin(), keys_.end());
    next_key_ = std::min<uint64_t>(query.skip, keys_.size());
  }

 private:
  void fill(size_t wanted) override {
    const auto keys =
        std::span(keys_).subspan(next_key_, std::min(batch_size(wanted), keys_.size() - next_key_));
    std::vector<std::string> ids;
    for (const JsonView key : keys) ids.push_back(key.string());
    std::vector<std::optional<DocumentHead>> heads =
        ReadFilter(database_).heads(reader_, std::vector<std::string_view>(ids.begin(), ids.end()));

    for (size_t index = 0; index < keys.size() && !is_batch_full(wanted); ++index, ++next_key_) {
      if (heads[index]) {
        add(std::move(*heads[index]));
      } else if (const auto local = is_local_id(ids[index])
                                        ? PrivateLocals(database_).get(reader_, ids[index])
                                        : std::nullopt) {
        add_local(*local);
      } else {
        JsonWriter(row_text()).field("key", keys[index]).field("error", "not_found");
        end_row();
      }
    }
    load_documents(reader_);
  }

  const Json json_;
  std::vector<JsonView> keys_;
  size_t next_key_ = 0;
};

}  // namespace

void check_listing_query(const Database& database, const ViewQuery& query) {
  database.require_listing();
  query.check(ViewKind::map);
  if (query.partition) check_partition(database, *query.partition);
  row_limit(database, query);
}

RowCursorPtr list_documents(const Database& database, Listing listing, const ViewQuery& query) {
  check_listing_query(database, query);
  if (listing == Listing::local && !query.keys.exists())
    return std::make_unique<LocalCursor>(database, query);
  const std::optional<MemberView> member = MemberView::open(database);
  if (query.keys.exists()) return std::make_unique<KeysCursor>(database, listing, query, member);
  const IdRange range = id_range(listing, query);
  if (member)
    return std::make_unique<RangeCursor>(database, listing, query, member,
                                         member->start_listing(range, query.skip));
  ListingStart start = database.store().start_listing(range, query.skip);
  if (query.skip > 0 && start.reader.list(start.range, 1).empty()) {
    // In CouchDB the whole skip counts, even where it goes past the end of the range.
    start.offset = database.store().start_listing(range, 0).offset +
                   std::min(query.skip, start.reader.state().doc_count);
  }
  return std::make_unique<RangeCursor>(database, listing, query, std::nullopt, std::move(start));
}

}  // namespace coppice
