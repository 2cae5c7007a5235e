#pragma once

#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "views/index/tree_update.hpp"

namespace coppice {

/// What some documents change in an index, gathered by one thread.
class MappedRows {
 public:
  explicit MappedRows(const IndexDefinition& definition);

  /// Each document may be given once.
  void map(RowSource& source, const DocumentHead& head, const Document& document);
  void remove(std::string_view id);
  void sort();
  /// The memory that it holds, and that merging it will take.
  size_t bytes() const { return bytes_; }

  /// Merges sorted parts into the trees of `state`, in place of the rows that their documents had.
  static void merge(std::span<MappedRows* const> parts, PageWriter& pages, IndexState& state,
                    std::span<const std::unique_ptr<Reducer>> reducers);

 private:
  /// A row of the document being mapped. The key is its position up to the id.
  struct Emitted {
    size_t view;
    size_t key_offset;
    size_t key_size;
    std::string_view stored_value;
    JsonView value;
  };

  void collect(std::string_view id, size_t view, JsonView key, JsonView value);
  std::string_view key_of(const Emitted& row) const { return {&keys_[row.key_offset], row.key_size}; }
  bool comes_before(const Emitted& left, const Emitted& right) const;
  void remove_rows(const TreeEdit& document);
  std::string_view keep(std::string_view bytes);
  std::string_view keep_position(std::string_view key, std::string_view id, uint64_t repeat);
  void add(size_t tree, TreeEdit edit);

  const IndexDefinition& definition_;
  std::pmr::monotonic_buffer_resource memory_;
  size_t bytes_ = 0;
  /// For each view, and last for the tree of keys.
  std::vector<std::vector<TreeEdit>> edits_;

  std::vector<Emitted> emitted_;
  std::string keys_;
  std::string scratch_;
  std::string key_list_;
};

}  // namespace coppice
