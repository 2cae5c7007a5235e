#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/check_report.hpp"
#include "engine/engine.hpp"
#include "engine/keys.hpp"

namespace coppice {

/// Verifies what one database has stored, from one snapshot, while reads and writes go on. It changes
/// nothing. It reads each kind of key in order, and keeps a bit for each sequence and an entry for each
/// attachment. One thread at a time may use it.
class StorageCheck {
 public:
  /// The engine must outlive it.
  StorageCheck(Engine& engine, const DatabaseIdentity& database);

  /// Does a short part of the work, and returns false once all is done. Damage is reported, not thrown.
  bool step(CheckReport& report);
  /// From 0 to 1.
  double progress() const;

 private:
  /// A scan of one kind of key.
  struct Pass {
    KeyKind kind;
    void (StorageCheck::*visit)(std::string_view key, std::string_view value, CheckReport& report);
  };
  static const std::vector<Pass>& passes();

  /// An attachment's bytes, as the bodies that name them have found them.
  struct Blob {
    uint64_t uses = 0;
    uint64_t size = 0;
    std::string digest;
    bool is_elsewhere = false;
    /// Empty if they are sound.
    std::string problem;
  };

  void visit_document(std::string_view key, std::string_view value, CheckReport& report);
  void visit_change(std::string_view key, std::string_view value, CheckReport& report);
  void visit_conflict(std::string_view key, std::string_view value, CheckReport& report);
  void visit_body(std::string_view key, std::string_view value, CheckReport& report);
  void visit_blob_use(std::string_view key, std::string_view value, CheckReport& report);
  void visit_access(std::string_view key, std::string_view value, CheckReport& report);
  void visit_local(std::string_view key, std::string_view value, CheckReport& report);
  void explain_document(std::string_view key, std::string_view value, CheckReport& report);
  void explain_change(std::string_view key, std::string_view value, CheckReport& report);

  void check_tree(std::string_view id, const DocumentRecord& record, CheckReport& report);
  void check_access(std::string_view id, const DocumentRecord& record, CheckReport& report);
  void check_attachment(Sequence body, const Attachment& attachment, CheckReport& report);
  Blob read_blob(const Attachment& attachment) const;
  void add_body_fault(Sequence body, Fault fault, CheckReport& report);
  bool needs_explaining() const;
  void finish(CheckReport& report);

  Store& store_;
  const uint64_t space_;
  const std::shared_ptr<const Snapshot> snapshot_;
  const DocumentReader reader_;

  size_t pass_ = 0;
  std::string resume_at_;
  uint64_t keys_visited_ = 0;
  /// Counts prove nothing once part of the store could not be read.
  bool is_complete_ = true;
  DatabaseState found_;

  /// The hashes of the change rows that the documents call for, less those of the rows there are.
  uint64_t change_balance_ = 0;
  /// The same for the index of access.
  uint64_t access_balance_ = 0;
  /// By sequence: the bodies that trees point to, and that have not been met yet.
  std::vector<bool> awaited_bodies_;
  uint64_t awaited_count_ = 0;
  /// A body does not know its document, so these wait for a second pass over the trees.
  std::multimap<Sequence, Fault> body_faults_;
  std::unordered_map<std::string, Blob> blobs_met_;
  std::string scratch_;
  std::string change_;
};

}  // namespace coppice
