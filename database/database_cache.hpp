#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "database/database.hpp"

namespace coppice {

/// What all users of one database share: its store, and its rules, parsed. Each is loaded when first needed,
/// and again once DatabaseState::rules_version has moved on. Any thread may call any method.
class DatabaseCache {
 public:
  DatabaseCache(Folder& folder, std::shared_ptr<DocumentStore> store);

  Folder& folder() const { return folder_; }
  const std::shared_ptr<DocumentStore>& store() const { return store_; }
  bool is_partitioned() const { return partitioned_; }

  std::shared_ptr<const Security> security();
  void save_security(const Security& wanted);

  std::shared_ptr<const DesignDocuments> designs();
  /// Null if they would have to be loaded.
  std::shared_ptr<const DesignDocuments> loaded_designs();
  /// It needs no I/O once the designs are loaded.
  std::shared_ptr<const MergeRules> merge_rules();

 private:
  template <class Value>
  struct Versioned {
    std::shared_ptr<const Value> value;
    uint64_t version = 0;
  };
  /// A design document that cannot be parsed has a null `design`.
  struct ParsedDesign {
    Sequence body = 0;
    std::shared_ptr<const DesignDocument> design;
  };

  template <class Value>
  std::shared_ptr<const Value> if_current(const Versioned<Value>& cached);
  template <class Value>
  void keep(Versioned<Value>& cached, Versioned<Value> loaded);

  Folder& folder_;
  const std::shared_ptr<DocumentStore> store_;
  const bool partitioned_;

  /// Never held during I/O, since network threads take it.
  std::mutex mutex_;
  Versioned<Security> security_;
  Versioned<DesignDocuments> designs_;
  Versioned<MergeRules> merge_rules_;

  std::mutex parsing_mutex_;
  /// In order of `body`.
  std::vector<ParsedDesign> parsed_;
};

}  // namespace coppice
