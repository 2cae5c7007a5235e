#pragma once

#include "cluster/table.hpp"

namespace coppice::mongodb {

/// Reads keys and values from a table's rows. Its kinds differ in the time at which they read.
class RowReader : public Snapshot {
 public:
  explicit RowReader(const Table& table) : table_(table) {}

  bool get(std::string_view key, std::string& value) const override;
  void get_many(std::span<const std::string> keys,
                FunctionRef<void(size_t index, std::string_view value)> visit) const override;
  void scan(const KeyRange& range, Direction direction,
            FunctionRef<bool(std::string_view key, std::string_view value)> visit) const override;

 protected:
  using RowVisitor = FunctionRef<void(size_t index, std::string_view values)>;

  virtual Bson run(Bson command) const = 0;
  /// See Table::fetch.
  virtual void fetch(std::span<const RowName> rows, RowVisitor visit) const;

  const Table& table_;

 private:
  struct Found {
    std::string key;
    Entry entry;
  };

  /// Visits the entries of those keys that exist.
  void get_entries(std::span<const std::string> keys,
                   FunctionRef<void(size_t index, const Entry&)> visit) const;
  /// Visits the values in order, reading those in pieces a few megabytes at a time. False if `visit` stopped
  /// it.
  bool visit_values(std::span<const Found> found,
                    FunctionRef<bool(size_t index, std::string_view value)> visit) const;
  /// One for each of `found`, empty unless it is in pieces.
  std::vector<std::string> read_pieces(std::span<const Found> found) const;
};

}  // namespace coppice::mongodb
