#include "views/index/mapped_rows.hpp"

#include <algorithm>

#include "support/bytes.hpp"
#include "views/index/row_watchers.hpp"

namespace coppice {

MappedRows::MappedRows(const MappingSetup& setup)
    : setup_(setup), edits_(keys_tree() + 1, setup.memory_limit, setup.spool_folder) {}

void MappedRows::map(RowSource& source, const DocumentHead& head, const Document& document) {
  emitted_.clear();
  buffer_.clear();
  source.map(head, document,
             [&](size_t view, JsonView key, JsonView value) { collect(head.id, view, key, value); });
  std::sort(emitted_.begin(), emitted_.end(),
            [&](const Emitted& left, const Emitted& right) { return comes_before(left, right); });

  key_list_.clear();
  uint64_t repeat = 0;
  for (size_t index = 0; index < emitted_.size(); ++index) {
    const Emitted& row = emitted_[index];
    const Emitted* previous = index > 0 ? &emitted_[index - 1] : nullptr;
    repeat = previous && previous->view == row.view && key_of(*previous) == key_of(row) ? repeat + 1 : 0;
    edits_.add(row.view, {position(key_of(row), head.id, repeat), stored_value_of(row)});
    put_varint(key_list_, row.view);
    put_sized(key_list_, key_of(row));
    put_varint(key_list_, repeat);
  }
  edits_.add(keys_tree(), {head.id, key_list_});
}

void MappedRows::collect(std::string_view id, size_t view, JsonView key, JsonView value) {
  const size_t start = buffer_.size();
  if (setup_.definition.partitioned) append_terminated(buffer_, id.substr(0, id.find(':')));
  append_sort_key(buffer_, key, setup_.definition.collation_of(view));
  const size_t key_size = buffer_.size() - start;
  append_row_value(buffer_, key_size, key, value);
  emitted_.push_back({view, start, key_size, buffer_.size() - start - key_size, value.text().size()});
}

/// As in CouchDB, a document's rows with one key are in the raw order of their values.
bool MappedRows::comes_before(const Emitted& left, const Emitted& right) const {
  if (left.view != right.view) return left.view < right.view;
  if (const int order = key_of(left).compare(key_of(right)); order != 0) return order < 0;
  const auto value_of = [&](const Emitted& row) {
    return JsonView::trusted(stored_value_of(row).substr(row.stored_size - row.value_size));
  };
  return collate(value_of(left), value_of(right), Collation::raw) < 0;
}

/// `document` is an entry of the tree of keys.
void MappedRows::remove_rows(const TreeEdit& document) {
  for (ByteReader keys(document.value); !keys.empty();) {
    const uint64_t view = keys.varint();
    const std::string_view key = keys.sized();
    edits_.add(view, {position(key, document.key, keys.varint()), {}});
  }
}

std::string_view MappedRows::position(std::string_view key, std::string_view id, uint64_t repeat) {
  position_ = key;
  append_terminated(position_, id);
  if (repeat > 0) put_ordered(position_, repeat);
  return position_;
}

void MappedRows::merge(std::span<MappedRows* const> parts, PageWriter& pages, IndexState& state,
                       std::span<const std::unique_ptr<Reducer>> reducers, ChangedRows& changed) {
  const auto edits_of = [&](size_t tree) {
    SortedEdits edits;
    for (const MappedRows* part : parts) edits.add(part->edits_.runs(tree));
    return edits;
  };
  // Writing each document's new keys turns up its old ones, so they need no look-up of their own.
  MappedRows old_rows(parts.front()->setup_);
  state.keys_root = update_tree(pages, state.keys_root, edits_of(old_rows.keys_tree()), nullptr,
                                [&](const TreeEdit& document) { old_rows.remove_rows(document); });
  old_rows.sort();

  for (size_t view = 0; view < reducers.size(); ++view) {
    const auto old_and_new = [&] {
      SortedEdits edits = edits_of(view);
      edits.add(old_rows.edits_.runs(view));
      return edits;
    };
    if (!changed.is_everything()) {
      for (SortedEdits edits = old_and_new(); !edits.empty() && !changed.is_everything(); edits.pop())
        changed.add(view, edits.front().key);
    }
    state.view_roots[view] = update_tree(pages, state.view_roots[view], old_and_new(), reducers[view].get(),
                                         [](const TreeEdit&) {});
  }
}

}  // namespace coppice
