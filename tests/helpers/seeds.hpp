#pragma once

#include <cstdint>
#include <cstdlib>

#include "support/text.hpp"

namespace coppice {

inline uint64_t from_environment(const char* name, uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text ? parse_integer(text).value() : otherwise;
}

/// The seeds that a test goes through: a few, unless the environment asks for others.
struct Seeds {
  explicit Seeds(uint64_t usual_count) : count(from_environment("COPPICE_SEEDS", usual_count)) {}
  uint64_t end() const { return first + count; }

  uint64_t first = from_environment("COPPICE_FIRST_SEED", 1);
  uint64_t count;
};

}  // namespace coppice
