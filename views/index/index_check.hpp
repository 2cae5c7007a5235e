#pragma once

#include <map>
#include <unordered_set>

#include "engine/check_report.hpp"
#include "views/index/index_set.hpp"

namespace coppice {

/// Maps a database's documents again, and compares their rows with those of an index, in constant memory.
/// One thread at a time may use it.
class IndexCheck {
 public:
  /// Brings the index up to date first, unless it has never been built: that leaves nothing to check.
  IndexCheck(IndexSet& indexes, const DocumentStore& database, IndexDefinitionPtr definition);

  /// Does a short part of the work, and returns false once all is done. Throws what reading or mapping does.
  bool step(CheckReport& report);
  /// From 0 to 1.
  double progress() const;

 private:
  enum class Side { documents, index };

  bool map_documents();
  bool read_rows(CheckReport& report);
  void weigh(Side side, size_t view, std::string_view id, JsonView key, JsonView value);
  bool start_naming();
  void add_fault(std::string id, std::string_view problem, CheckReport& report) const;

  const IndexDefinitionPtr definition_;
  const uint64_t purge_seq_;
  const IndexReader index_;
  const DocumentReader reader_;
  /// Documents that have changed since the index was read, and are left out on both sides.
  std::unordered_set<std::string> changed_;

  Sequence mapped_to_ = 0;
  size_t view_ = 0;
  std::string last_position_;
  uint64_t rows_read_ = 0;

  /// The hashes of the rows that the documents give, less those of the index's rows, by a hash of the id.
  std::vector<uint64_t> balances_;
  /// A second round keeps a balance for each document, in the places that did not come to nothing.
  bool is_naming_ = false;
  std::map<std::string, uint64_t, std::less<>> suspects_;
};

}  // namespace coppice
