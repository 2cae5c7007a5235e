#pragma once

#include <span>
#include <string>
#include <vector>

#include "views/index/tree_update.hpp"

namespace coppice {

class ChangedRows;

/// What each thread of one update is given.
struct MappingSetup {
  const IndexDefinition& definition;
  /// As for EditSorter.
  size_t memory_limit;
  const std::string& spool_folder;
};

/// What some documents change in an index, gathered by one thread.
class MappedRows {
 public:
  explicit MappedRows(const MappingSetup& setup);

  /// Each document may be given once.
  void map(RowSource& source, const DocumentHead& head, const Document& document);
  void remove(std::string_view id) { edits_.add(keys_tree(), {id, {}}); }
  void sort() { edits_.sort(); }
  uint64_t bytes() const { return edits_.total_bytes(); }

  /// Merges sorted parts into the trees of `state`, in place of the rows that their documents had.
  static void merge(std::span<MappedRows* const> parts, PageWriter& pages, IndexState& state,
                    std::span<const std::unique_ptr<Reducer>> reducers, ChangedRows& changed);

 private:
  /// A row of the document being mapped, in `buffer_`: its position up to the id, then its stored value,
  /// which ends with the emitted one.
  struct Emitted {
    size_t view;
    size_t start;
    size_t key_size;
    size_t stored_size;
    size_t value_size;
  };

  /// It comes after the views.
  size_t keys_tree() const { return setup_.definition.reducers.size(); }
  void collect(std::string_view id, size_t view, JsonView key, JsonView value);
  std::string_view key_of(const Emitted& row) const { return {&buffer_[row.start], row.key_size}; }
  std::string_view stored_value_of(const Emitted& row) const {
    return {&buffer_[row.start + row.key_size], row.stored_size};
  }
  bool comes_before(const Emitted& left, const Emitted& right) const;
  void remove_rows(const TreeEdit& document);
  /// Valid until the next call.
  std::string_view position(std::string_view key, std::string_view id, uint64_t repeat);

  const MappingSetup setup_;
  EditSorter edits_;

  std::vector<Emitted> emitted_;
  std::string buffer_;
  std::string position_;
  std::string key_list_;
};

}  // namespace coppice
