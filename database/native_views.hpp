#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "database/database.hpp"
#include "views/index/index_definition.hpp"

namespace coppice {

/// What stands for the design document of a native view, in query_view and the like.
inline constexpr std::string_view native_design_id = "_native";

/// A view whose map function is the app's own code. It belongs to this replica alone.
struct NativeView {
  std::string name;
  /// The stored index is kept for as long as this and `reduce` stay the same.
  std::string version;
  /// The name of a built-in reduction, or empty.
  std::string reduce;
  /// Gets the document as JSON. Several threads may call it at once. If it throws, the update stops there.
  std::function<void(const std::string& document, RowSource::Emit emit)> map;
};

/// The native views of a folder's databases. Any thread may call any method.
class NativeViews {
 public:
  /// Throws Error "bad_request".
  IndexDefinitionPtr define(const Database& database, NativeView view);
  /// Undoes `define`, but keeps the index for next time.
  void withdraw(const IndexDefinitionPtr& definition);
  /// Clears a view's index. Throws Error "not_found".
  void remove(const Database& database, std::string_view name);

  /// The newest definition of that name, or null.
  IndexDefinitionPtr find(const Database& database, std::string_view name) const;
  /// Includes those that an earlier run defined, so that their indexes are not cleared before this one has.
  std::vector<IndexDefinitionPtr> all(const Database& database) const;

 private:
  struct Entry {
    bool is(const Database& database, std::string_view view) const {
      return space == database.store().identity().space && name == view;
    }

    uint64_t space;
    std::string name;
    IndexDefinitionPtr definition;
  };

  /// Held, across I/O, to change the stored list.
  std::mutex saving_mutex_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace coppice
