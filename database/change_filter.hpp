#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "database/changes.hpp"
#include "database/read_filter.hpp"
#include "views/script/functions.hpp"

namespace coppice {

/// Applies a feed's filter and style to one page of changes. It borrows a script runtime, so it is not kept.
class ChangeFilter {
 public:
  /// Throws Error "bad_request" or "not_found" if the filter names a function that is not there.
  static void check(const Database& database, const ChangesFilter& filter);
  static bool reads_documents(const ChangesFilter& filter);

  /// The arguments must outlive it. It uses the design document as it is now.
  ChangeFilter(const Database& database, const DocumentReader& reader, const ChangesOptions& options,
               std::span<const DocumentHead> heads);

  /// The leaves of the next head that the feed should list. Call it for each head in turn.
  std::vector<Revision> select(const DocumentHead& head);
  /// Whether it has done enough work for one call of the cursor.
  bool is_spent() const;

 private:
  std::span<const Revision> leaves_of(const DocumentHead& head) const;
  Document& next_document();
  bool passes(const Document& document, std::string_view conflicts);

  ReadFilter access_;
  const DocumentReader& reader_;
  const ChangesOptions& options_;
  std::chrono::steady_clock::time_point deadline_;
  std::optional<FilterFunction> function_;
  std::optional<MapFunction> map_;

  /// Every leaf to judge. They are loaded a batch at a time, since one document may have thousands.
  std::vector<RevisionRef> leaves_;
  size_t leaves_loaded_ = 0;
  std::vector<Document> loaded_;
  size_t loaded_used_ = 0;
};

}  // namespace coppice
