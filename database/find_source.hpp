#pragma once

#include <memory>
#include <string>
#include <vector>

#include "database/access/visible_index.hpp"
#include "database/database.hpp"
#include "views/mango/plan.hpp"

namespace coppice {

/// Finds the documents that match a query, in the order of its plan.
class FindSource {
 public:
  struct Match {
    Document document;
    /// As DocumentFormat::extra_members.
    std::string annotations;
    /// See mango::Bookmark.
    std::string position;
  };

  /// The arguments must outlive the source.
  static std::unique_ptr<FindSource> by_index(const Database& database, const mango::FindQuery& query,
                                              const mango::Plan& plan, DocumentReader reader,
                                              VisibleIndex index);
  static std::unique_ptr<FindSource> by_id(const Database& database, const mango::FindQuery& query,
                                           const mango::Plan& plan);
  virtual ~FindSource() = default;

  /// Examines about a megabyte of documents at most, and gives up to `wanted` of them, perhaps none.
  virtual std::vector<Match> next(uint64_t wanted) = 0;
  bool is_exhausted() const { return exhausted_; }
  uint64_t examined() const { return examined_; }

 protected:
  bool exhausted_ = false;
  uint64_t examined_ = 0;
};

}  // namespace coppice
