#include "views/index/mapped_rows.hpp"

#include <algorithm>
#include <cstring>

#include "support/bytes.hpp"

namespace coppice {
namespace {

/// Empties `part` into `all`. Both are sorted, and of equal keys those from `all` stay first.
void merge_sorted(std::vector<TreeEdit>& all, std::vector<TreeEdit>& part) {
  std::vector<TreeEdit> taken = std::move(part);
  if (all.empty() || taken.empty()) {
    if (all.empty()) all = std::move(taken);
    return;
  }
  std::vector<TreeEdit> merged;
  merged.reserve(all.size() + taken.size());
  std::merge(all.begin(), all.end(), taken.begin(), taken.end(), std::back_inserter(merged));
  all = std::move(merged);
}

}  // namespace

MappedRows::MappedRows(const IndexDefinition& definition)
    : definition_(definition), edits_(definition.reducers.size() + 1) {}

void MappedRows::map(RowSource& source, const DocumentHead& head, const Document& document) {
  emitted_.clear();
  keys_.clear();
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
    add(row.view, {keep_position(key_of(row), head.id, repeat), row.stored_value});
    put_varint(key_list_, row.view);
    put_sized(key_list_, key_of(row));
    put_varint(key_list_, repeat);
  }
  add(edits_.size() - 1, {keep(head.id), keep(key_list_)});
}

void MappedRows::collect(std::string_view id, size_t view, JsonView key, JsonView value) {
  const size_t start = keys_.size();
  if (definition_.partitioned) append_terminated(keys_, id.substr(0, id.find(':')));
  append_sort_key(keys_, key, definition_.collation_of(view));
  scratch_.clear();
  append_row_value(scratch_, keys_.size() - start, key, value);
  const std::string_view stored = keep(scratch_);
  emitted_.push_back({view, start, keys_.size() - start, stored,
                      JsonView::trusted(stored.substr(stored.size() - value.text().size()))});
}

/// As in CouchDB, a document's rows with one key are in the raw order of their values.
bool MappedRows::comes_before(const Emitted& left, const Emitted& right) const {
  if (left.view != right.view) return left.view < right.view;
  if (const int order = key_of(left).compare(key_of(right)); order != 0) return order < 0;
  return collate(left.value, right.value, Collation::raw) < 0;
}

void MappedRows::remove(std::string_view id) { add(edits_.size() - 1, {keep(id), {}}); }

/// `document` is an entry of the tree of keys.
void MappedRows::remove_rows(const TreeEdit& document) {
  for (ByteReader keys(document.value); !keys.empty();) {
    const uint64_t view = keys.varint();
    const std::string_view key = keys.sized();
    add(view, {keep_position(key, document.key, keys.varint()), {}});
  }
}

void MappedRows::sort() {
  for (std::vector<TreeEdit>& edits : edits_) std::stable_sort(edits.begin(), edits.end());
}

std::string_view MappedRows::keep(std::string_view bytes) {
  if (bytes.empty()) return {};
  bytes_ += bytes.size();
  void* const copy = memory_.allocate(bytes.size(), 1);
  std::memcpy(copy, bytes.data(), bytes.size());
  return {static_cast<const char*>(copy), bytes.size()};
}

std::string_view MappedRows::keep_position(std::string_view key, std::string_view id, uint64_t repeat) {
  scratch_ = key;
  append_terminated(scratch_, id);
  if (repeat > 0) put_ordered(scratch_, repeat);
  return keep(scratch_);
}

void MappedRows::add(size_t tree, TreeEdit edit) {
  edits_.at(tree).push_back(edit);
  bytes_ += 3 * sizeof(TreeEdit) / 2;
}

void MappedRows::merge(std::span<MappedRows* const> parts, PageWriter& pages, IndexState& state,
                       std::span<const std::unique_ptr<Reducer>> reducers) {
  const auto take_edits = [&](size_t tree) {
    std::vector<TreeEdit> edits;
    for (MappedRows* part : parts) merge_sorted(edits, part->edits_[tree]);
    return edits;
  };
  // Writing each document's new keys turns up its old ones, so they need no look-up of their own.
  MappedRows old_rows(parts.front()->definition_);
  state.keys_root = update_tree(pages, state.keys_root, take_edits(reducers.size()), nullptr,
                                [&](const TreeEdit& document) { old_rows.remove_rows(document); });
  old_rows.sort();

  for (size_t view = 0; view < reducers.size(); ++view) {
    std::vector<TreeEdit> edits = take_edits(view);
    if (!old_rows.edits_[view].empty()) {
      merge_sorted(edits, old_rows.edits_[view]);
      const auto same_key = [](const TreeEdit& left, const TreeEdit& right) { return left.key == right.key; };
      edits.erase(std::unique(edits.begin(), edits.end(), same_key), edits.end());
    }
    state.view_roots[view] =
        update_tree(pages, state.view_roots[view], edits, reducers[view].get(), [](const TreeEdit&) {});
  }
}

}  // namespace coppice
