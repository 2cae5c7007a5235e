#pragma once

#include <vector>

#include "database/database.hpp"

namespace coppice {

enum class Author {
  /// The database's user, whose rights count.
  user,
  /// A merge, which must not depend on whose sync brought the conflict.
  server,
};

/// DocumentStore::write under the database's access function, if it has one. That runs on this thread.
std::vector<WriteResult> write_labelled(const Database& database, Author author,
                                        std::vector<Document> documents, WriteMode mode,
                                        WriteOptions options);

}  // namespace coppice
