#pragma once

#include <string_view>

#include "database/database.hpp"

// In a partitioned database, an id is a partition's name, a colon and a key.
namespace coppice {

/// Empty for design and local documents, and for an id without a colon.
std::string_view partition_of(std::string_view id);

/// The ids of one partition.
IdRange partition_range(std::string_view partition);

/// Throws Error "bad_request" unless the database is partitioned, and "illegal_partition" for a bad name.
void check_partition(const Database& database, std::string_view partition);

/// Throws Error "illegal_docid" or "illegal_partition" unless the id is fit for a partitioned database.
void check_partitioned_id(std::string_view id);

struct PartitionInfo {
  uint64_t doc_count = 0;
  uint64_t deleted_count = 0;
  /// The winners' bodies and attachments.
  uint64_t bytes = 0;
};

/// Scans, so it may take long.
PartitionInfo partition_info(const Database& database, std::string_view partition);

}  // namespace coppice
