#pragma once

#include <string>

#include "engine/document_reader.hpp"

// A database that is put back to a backup gives the same sequences to other changes. So its history is
// divided into eras with random names, one for each opening that writes, and it remembers where each ended.
namespace coppice {

class Transaction;

/// For the first commit of an opening that takes a sequence. `reached` is the latest before that commit.
void begin_era(Transaction& transaction, uint64_t space, Sequence reached);

/// A state of a database, which no other history shares.
struct Lineage {
  static Lineage of(const DocumentReader& database);
  /// Whether the database is in that state, or has gone on from it.
  bool leads_to(const DocumentReader& database) const;

  std::string era;
  Sequence sequence = 0;
};

}  // namespace coppice
