#pragma once

#include <cstdint>

namespace coppice {

class Snapshot;
class Transaction;

// Bodies are loaded in batches that are sized by the database's mean, and a run of large ones among many
// small ones would make such a batch huge. So each database keeps a tally of its large bodies.

/// Call these for each body that is stored or erased. A small one costs nothing.
void count_stored_body(Transaction& transaction, uint64_t space, uint64_t bytes);
void count_erased_body(Transaction& transaction, uint64_t space, uint64_t bytes);

/// How many bodies, up to `wanted`, fit in memory together whichever they are. At least one.
uint64_t safe_batch_size(const Snapshot& snapshot, uint64_t space, uint64_t wanted);

}  // namespace coppice
