#include "database/view_cursors.hpp"

#include <algorithm>

#include "database/batched_cursor.hpp"
#include "database/changes.hpp"
#include "views/reduce/reducers.hpp"

namespace coppice {
namespace {

/// Which side of a key's rows, or of one document's rows with that key, a bound lies on.
enum class Side { before, after };

std::string bound(const ViewRanges& selection, JsonView key, const std::optional<std::string>& doc_id,
                  Side side) {
  std::string position = selection.prefix;
  append_sort_key(position, key, selection.definition->collation_of(selection.view));
  if (doc_id) append_terminated(position, *doc_id);
  if (side == Side::after) position += after_every_key;
  return position;
}

KeyRange key_range(const ViewRanges& selection, const ViewQuery& query, JsonView start, JsonView end) {
  KeyRange range{selection.prefix, selection.prefix + after_every_key};
  const bool ascending = query.direction == Direction::ascending;
  const Side near = ascending ? Side::before : Side::after;
  const Side far = ascending ? Side::after : Side::before;
  if (start.exists()) {
    (ascending ? range.begin : range.end) = bound(selection, start, query.start_key_doc_id, near);
  }
  if (end.exists()) {
    (ascending ? range.end : range.begin) =
        bound(selection, end, query.end_key_doc_id, query.inclusive_end ? far : near);
  }
  // One key with its ids reversed is an empty range, which lies at its start.
  if (range.end < range.begin) {
    if (ascending) range.end = range.begin;
    range.begin = range.end;
  }
  return range;
}

class ViewCursor : public BatchedCursor {
 protected:
  ViewCursor(const Database& database, ViewSelection selection, const ViewQuery& query)
      : BatchedCursor(database, query), selection_(std::move(selection)), direction_(query.direction) {
    if (query.update_seq) head_.update_seq = to_json(sequence_text(database, index().sequence()));
  }

  const VisibleIndex& index() const { return selection_.index; }
  bool has_range() const { return next_range_ < selection_.ranges.size(); }
  /// What is left of the range being read.
  KeyRange& range() { return selection_.ranges[next_range_]; }

  ViewSelection selection_;
  const Direction direction_;
  size_t next_range_ = 0;
};

class MapCursor final : public ViewCursor {
 public:
  MapCursor(const Database& database, ViewSelection selection, const ViewQuery& query)
      : ViewCursor(database, std::move(selection), query) {
    if (query.include_docs) documents_ = database.store().read();
    const uint64_t offset = skip(query.skip);
    if (!query.sorted) return;
    const uint64_t total = index().count(selection_.view);
    head_.total_rows = to_json(total);
    head_.offset = to_json(std::min(offset, total));
  }

 private:
  /// The document that a row's `doc` is: its own, unless its value names another.
  struct Link {
    std::string id;
    std::optional<std::string> rev;
  };

  /// Passes over the first `rows` of the result. Returns the offset: those, and the view's rows before them.
  uint64_t skip(uint64_t rows) {
    if (!has_range()) return rows;
    const auto can_pass = [&] { return next_range_ + 1 < selection_.ranges.size(); };
    while (can_pass() && index().count(selection_.view, range()) == 0) ++next_range_;
    const KeyRange earlier = direction_ == Direction::ascending ? KeyRange{"", range().begin}
                                                                : KeyRange{range().end, {after_every_key}};
    const uint64_t offset = index().count(selection_.view, earlier) +
                            (rows == 0 ? 0 : std::min(rows, index().count(selection_.view)));
    for (; rows > 0 && can_pass(); ++next_range_) {
      const uint64_t count = index().count(selection_.view, range());
      if (count > rows) break;
      rows -= count;
    }
    index().skip(selection_.view, range(), direction_, rows);
    return offset;
  }

  void fill(size_t wanted) override {
    if (!documents_) {
      scan([&](const IndexRow& row) {
        write_row(row_text(), row);
        end_row();
        return !is_batch_full(wanted);
      });
      return;
    }
    const size_t most = std::min(wanted, documents_->batch_size());
    std::string texts;
    std::vector<size_t> ends{0};
    std::vector<Link> links;
    scan([&](const IndexRow& row) {
      write_row(texts, row);
      ends.push_back(texts.size());
      links.push_back(link_of(row));
      return links.size() < most && texts.size() < max_batch_bytes;
    });
    std::vector<std::optional<DocumentHead>> heads = follow(links);
    for (size_t index = 0; index < links.size(); ++index) {
      row_text().append(texts, ends[index], ends[index + 1] - ends[index]);
      end_row_with_document(std::move(heads[index]));
    }
    load_documents(*documents_);
  }

  /// Visits the rows that are left. The next call goes on after the one for which `visit` returns false.
  void scan(FunctionRef<bool(const IndexRow&)> visit) {
    for (; has_range(); ++next_range_) {
      std::optional<std::string> stopped_at;
      index().scan(selection_.view, range(), direction_, [&](const IndexRow& row) {
        if (!visit(row)) stopped_at = row.position;
        return !stopped_at;
      });
      if (stopped_at) return resume_after(range(), direction_, *stopped_at);
    }
  }

  static void write_row(std::string& out, const IndexRow& row) {
    append_json_string(out += R"("id":)", row.id);
    out.append(R"(,"key":)").append(row.key.text()).append(R"(,"value":)").append(row.value.text());
  }

  static Link link_of(const IndexRow& row) {
    const JsonView id = row.value["_id"];
    const JsonView rev = row.value["_rev"];
    return {.id = id.exists() && !id.is_null() ? id.string() : std::string(row.id),
            .rev = rev.is_string() ? std::optional(rev.string()) : std::nullopt};
  }

  /// Each head's first leaf is the revision to include.
  std::vector<std::optional<DocumentHead>> follow(const std::vector<Link>& links) const {
    std::vector<std::string_view> ids;
    for (const Link& link : links) ids.push_back(link.id);
    std::vector<std::optional<DocumentHead>> heads = documents_->heads(ids);

    // A value that is the document itself names the winner, which needs no history.
    std::vector<size_t> older;
    ids.clear();
    for (size_t index = 0; index < links.size(); ++index) {
      if (!heads[index] || !links[index].rev || *links[index].rev == heads[index]->winner().id.str())
        continue;
      older.push_back(index);
      ids.push_back(links[index].id);
    }
    if (older.empty()) return heads;
    const std::vector<std::optional<DocumentRecord>> records = documents_->records(ids);
    for (size_t at = 0; at < older.size(); ++at) {
      std::optional<DocumentHead>& head = heads[older[at]];
      if (const Revision* revision = find_with_body(records[at]->tree, *links[older[at]].rev)) {
        head->leaves = {*revision};
      } else {
        head.reset();
      }
    }
    return heads;
  }

  static const Revision* find_with_body(const RevTree& tree, std::string_view rev) {
    try {
      const Revision* revision = tree.find(RevId::parse(rev));
      return revision && revision->body != 0 ? revision : nullptr;
    } catch (const Error&) {
      return nullptr;
    }
  }

  std::optional<DocumentReader> documents_;
};

class ReduceCursor final : public ViewCursor {
 public:
  ReduceCursor(const Database& database, ViewSelection selection, const ViewQuery& query)
      : ViewCursor(database, std::move(selection), query), level_(query.grouping()) {
    for (uint64_t skipped = 0; skipped < query.skip && take_group();) ++skipped;
  }

 private:
  struct Group {
    Json key;
    KeyRange rows;
  };

  void fill(size_t wanted) override {
    // Made for each batch, so that no script is kept from others while a slow client reads.
    std::unique_ptr<Reducer> reducer;
    while (!is_batch_full(wanted)) {
      const std::optional<Group> group = take_group();
      if (!group) return;
      if (!reducer) reducer = selection_.definition->reducers[selection_.view]();
      index().reduce(selection_.view, group->rows, *reducer);
      JsonWriter writer(row_text());
      writer.field("key", group->key.view());
      try {
        writer.field("value", reducer->take_value().view());
      } catch (const Error& error) {
        if (error.name() != reduce_overflow_error) throw;
        writer.field("error", error.name()).field("reason", error.reason());
      }
      end_row();
    }
  }

  /// Cuts the next group off what is left.
  std::optional<Group> take_group() {
    for (; has_range(); ++next_range_) {
      std::optional<Group> group;
      index().scan(selection_.view, range(), direction_, [&](const IndexRow& row) {
        group = group_of(row);
        return false;
      });
      if (!group) continue;
      KeyRange& rest = range();
      group->rows = {std::max(group->rows.begin, rest.begin), std::min(group->rows.end, rest.end)};
      if (direction_ == Direction::ascending) {
        rest.begin = group->rows.end;
      } else {
        rest.end = group->rows.begin;
      }
      return group;
    }
    return std::nullopt;
  }

  Group group_of(const IndexRow& row) const {
    const Collation collation = selection_.definition->collation_of(selection_.view);
    std::string prefix = selection_.prefix;
    std::string key;
    JsonWriter writer(key);
    if (level_ == 0) {
      writer.value(nullptr);
    } else if (level_ == ViewQuery::whole_key || !row.key.is_array() || row.key.size() < level_) {
      writer.value(row.key);
      append_sort_key(prefix, row.key, collation);
    } else {
      writer.begin_array();
      prefix += array_sort_prefix(collation);
      auto element = row.key.elements().begin();
      for (uint64_t taken = 0; taken < level_; ++taken, ++element) {
        writer.value(*element);
        append_sort_key(prefix, *element, collation);
      }
      writer.end_array();
    }
    return {Json::trusted(std::move(key)), {prefix, prefix + after_every_key}};
  }

  const uint64_t level_;
};

}  // namespace

ViewRanges::ViewRanges(IndexDefinitionPtr index_definition, size_t view_number, const ViewQuery& query)
    : definition(std::move(index_definition)),
      view(view_number),
      prefix(query.partition ? partition_prefix(*query.partition) : "") {
  if (!query.keys.exists()) ranges.push_back(key_range(*this, query, query.start_key, query.end_key));
  for (const JsonView key : query.keys.view().elements()) ranges.push_back(key_range(*this, query, key, key));
}

uint64_t ViewSelection::count_rows() const {
  uint64_t count = 0;
  for (const KeyRange& range : ranges) count += index.count(view, range);
  return count;
}

RowCursorPtr map_cursor(const Database& database, ViewSelection selection, const ViewQuery& query) {
  if (query.direction == Direction::descending)
    std::reverse(selection.ranges.begin(), selection.ranges.end());
  return std::make_unique<MapCursor>(database, std::move(selection), query);
}

RowCursorPtr reduce_cursor(const Database& database, ViewSelection selection, const ViewQuery& query) {
  return std::make_unique<ReduceCursor>(database, std::move(selection), query);
}

}  // namespace coppice
