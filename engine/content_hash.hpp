#pragma once

#include "support/content.hpp"
#include "support/digest.hpp"

namespace coppice {

inline std::string digest(DigestKind kind, const Content& content) {
  Hasher hasher(kind);
  content.for_each_chunk([&](std::string_view chunk) { hasher.update(chunk); });
  return std::string(hasher.finish());
}

}  // namespace coppice
