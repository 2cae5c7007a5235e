#pragma once

#include <unordered_map>
#include <unordered_set>

#include "cluster/row_reader.hpp"
#include "cluster/transactions.hpp"

namespace coppice::mongodb {

/// Reads a table within one transaction, and then writes to it. It remembers the rows that it has read, so
/// that it can insert those that are new, which costs MongoDB a fraction of an upsert. One thread uses it.
class RowTransaction : public RowReader {
 public:
  RowTransaction(const Table& table, Transactions::Session& session) : RowReader(table), session_(session) {}

  bool get_and_lock(std::string_view key, std::string& value) const override;
  /// Must be called last.
  void write(const WriteBatch& batch);

 private:
  struct Plan;
  using Changes = std::span<const std::pair<Table::Place, WriteBatch::Change>>;

  Bson run(Bson command) const override { return session_.run(std::move(command)); }
  void fetch(std::span<const RowName> rows, RowVisitor visit) const override;
  /// For the changes to one row, in their order.
  void plan_row(Changes changes, Plan& plan) const;
  void send(const Plan& plan) const;

  Transactions::Session& session_;
  /// By id. A row that does not exist is empty.
  mutable std::unordered_map<std::string, std::string> rows_;
  mutable std::unordered_set<std::string> locked_;
};

}  // namespace coppice::mongodb
