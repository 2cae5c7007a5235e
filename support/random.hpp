#pragma once

#include <string>

namespace coppice {

/// Fit for secrets.
std::string random_bytes(size_t count);

/// 32 lower-case hex digits.
std::string random_uuid();

}  // namespace coppice
