#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "support/function_ref.hpp"

namespace coppice {

/// The positions of `count` keys in byte order. Equal keys keep their order.
std::vector<uint32_t> key_order(size_t count, FunctionRef<std::string_view(size_t)> key_at);

}  // namespace coppice
