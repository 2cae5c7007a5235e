#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/database_state.hpp"
#include "support/function_ref.hpp"

namespace coppice {

class DatabaseTransaction;
struct Storage;

bool is_worth_compacting(const DatabaseState& state, uint64_t threshold_bytes);

/// Applies a change to the database, and returns once it is durable.
using CommitChange = FunctionRef<void(std::function<void(DatabaseTransaction&)>)>;

/// Drops old bodies in small commits, so other writers go on, and gives the space back. It stops early at
/// shutdown, and the next run goes on from there.
void compact_database(Storage& storage, uint64_t space, CommitChange commit);

/// Removes those of `blobs` that no revision uses. Only the committing thread may call it, between commits,
/// when no job can be about to name one.
void remove_unused_blobs(Storage& storage, uint64_t space, std::vector<std::string> blobs);

/// Erases all that a deleted database held, and then the note that says to.
void clear_deleted_space(Storage& storage, uint64_t space);

}  // namespace coppice
