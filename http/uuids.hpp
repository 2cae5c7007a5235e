#pragma once

#include <string>
#include <vector>

#include "http/config.hpp"

namespace coppice::http {

/// By the algorithm in [uuids]: sequential (the default), random, utc_random or utc_id. Any thread may call
/// it.
std::vector<std::string> make_uuids(const Config& config, size_t count);

}  // namespace coppice::http
