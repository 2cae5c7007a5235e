#pragma once

#include <string_view>

namespace coppice::http {

/// The release whose API is served. Clients choose features by it.
inline constexpr std::string_view couchdb_version = "3.3.3";
inline constexpr std::string_view coppice_version = COPPICE_VERSION;

}  // namespace coppice::http
