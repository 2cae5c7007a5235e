#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace coppice {

class Engine;
class Transaction;

// The names of the databases that were deleted last, each written in the commit that deletes it.

inline constexpr size_t remembered_deletions = 10'000;

void log_deletion(Transaction& transaction, std::string_view name);

/// The oldest first, and a few more than are promised. Call it while no database is being deleted.
std::vector<std::string> logged_deletions(Engine& engine);

}  // namespace coppice
