#pragma once

#include <memory>

#include "engine/store.hpp"

namespace coppice {

/// For data that can be rebuilt. While the disk is full or failing it keeps up to `max_bytes` of writes in
/// memory, where readers see them, and Store::recover passes them on once it can. Small writes in quick
/// succession wait there too, until a later one, an empty one or the closing.
std::unique_ptr<Store> make_patient_store(std::unique_ptr<Store> store, size_t max_bytes);

}  // namespace coppice
