#pragma once

#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace coppice::replication {

/// A replication that has a filter function starts afresh when the function's code changes.
inline std::string filtered_checkpoint_id(std::string_view replication_id, std::string_view filter_code) {
  return to_hex(digest(DigestKind::md5, concat(replication_id, filter_code)));
}

}  // namespace coppice::replication
