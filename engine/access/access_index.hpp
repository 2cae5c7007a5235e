#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/access/document_access.hpp"
#include "engine/database_state.hpp"
#include "support/function_ref.hpp"

// The index by principal and sequence. Its rows follow from the documents' records: one for each tenure.
namespace coppice {

class Transaction;
struct DocumentRecord;
struct OpenDocument;

struct AccessRow {
  Sequence sequence = 0;
  std::string_view id;
  /// If there is one, it is the document's only leaf, and the principal has had access `since`. Otherwise
  /// only the document's record can tell.
  std::optional<Revision> leaf;
  Sequence since = 0;
};

/// New labels for all of a document's bodies, which hold unless it has changed since `sequence`.
struct Relabelled {
  std::string id;
  Sequence sequence = 0;
  std::vector<AccessLabel> labels;
};

struct Relabelling {
  /// The DatabaseState::access_rule that made the labels.
  uint64_t rule = 0;
  std::vector<Relabelled> documents;
  /// No other document whose change is after `from`, up to `through`, was out of date.
  Sequence from = 0;
  Sequence through = 0;
};

/// Keeps the index true inside one DatabaseTransaction.
class AccessIndexWriter {
 public:
  /// The arguments must outlive it.
  AccessIndexWriter(Transaction& transaction, uint64_t space, DatabaseState& state)
      : transaction_(transaction), space_(space), state_(state) {}

  /// Updates the rows of a document that is being saved or erased, and appends to `value` what its record
  /// should hold. A new body that has no label puts the document in the backlog.
  void save(OpenDocument& document, std::string& value);
  /// The principal of each new row.
  std::vector<std::string> take_concerned() { return std::move(concerned_); }

 private:
  DocumentAccess updated(OpenDocument& document, const DocumentAccess& stored);

  Transaction& transaction_;
  uint64_t space_;
  DatabaseState& state_;
  std::vector<std::string> concerned_;
  std::string key_;
  std::string row_;
};

/// Visits the keys and values that the index should have for a stored document.
void visit_access_rows(uint64_t space, std::string_view id, const DocumentRecord& record,
                       FunctionRef<void(std::string_view key, std::string_view value)> visit);

/// False if the document has changed since they were made, or has this rule's labels already.
bool take_labels(OpenDocument& document, uint64_t rule, const Relabelled& done);
void shorten_backlog(DatabaseState& state, const Relabelling& work);

/// Starts a new rule, unless that is the one in force. Every document joins the backlog.
void change_access_rule(DatabaseState& state, uint64_t fingerprint);

}  // namespace coppice
