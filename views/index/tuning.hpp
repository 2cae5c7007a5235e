#pragma once

#include <chrono>
#include <cstddef>

namespace coppice::index_tuning {

/// A change rewrites one page on each level, and a range reduce adds up about one on each, so pages are
/// small.
inline constexpr size_t page_bytes = 4096;
/// However large keys and summaries are, the tree must still branch.
inline constexpr size_t min_children = 4;
/// A reduction that has grown past this is not shrinking, and storing it on every level would fill the disk.
inline constexpr size_t max_summary_bytes = 16 << 10;

/// Decoded pages, for all indexes together.
inline constexpr size_t page_cache_bytes = size_t{40} << 20;
/// The store's own cache would only hold the same pages again.
inline constexpr size_t store_cache_bytes = size_t{1} << 20;
inline constexpr size_t store_write_buffer_bytes = size_t{8} << 20;
/// A large update writes its new pages in pieces of this size before the commit that makes them count.
inline constexpr size_t spill_bytes = size_t{1} << 20;

/// Mapped rows that wait in memory to be merged, shared among all threads that are mapping. The rest wait in
/// sorted runs in a file.
inline constexpr size_t sort_bytes = size_t{32} << 20;
inline constexpr size_t min_sort_bytes = size_t{2} << 20;
/// Merging holds one block of each run. An update commits when it has this many runs, and then goes on.
inline constexpr size_t run_block_bytes = 64 << 10;
inline constexpr size_t max_runs = 256;
/// Documents that a thread takes at once: few enough to share out, and enough to be read together. Near the
/// end it takes fewer, so that all threads finish together.
inline constexpr size_t max_chunk_documents = 512;
inline constexpr size_t min_chunk_documents = 32;
/// With fewer changes than this, waking other threads costs more than it saves.
inline constexpr size_t parallel_changes = 256;

/// Indexes follow a database once it has been quiet this long, so that they do not slow a bulk load, and a
/// client that writes and then queries does not find the work half done by another thread.
inline constexpr std::chrono::milliseconds quiet_time{500};
/// One that is never quiet is followed this often.
inline constexpr std::chrono::seconds longest_lag{10};
/// How long one index maps in the background before others have their turn. A large one goes on until it
/// has mapped half its own size, since each commit may rewrite all of it.
inline constexpr std::chrono::seconds background_turn{2};

/// Indexes that queries are waiting for update side by side, so that a long build does not hold up a short
/// one.
inline constexpr size_t max_updating_threads = 64;
/// For one index. Clients that give up stay in line until it is ready.
inline constexpr size_t max_waiting_queries = 100'000;
/// A commit that changes more rows than this wakes all of the index's watchers.
inline constexpr size_t max_changed_position_bytes = size_t{2} << 20;

/// A cluster's snapshots last five minutes, and an update reads one throughout. So it commits after this much
/// mapping, which leaves the rest for merging, and goes on from a new one.
inline constexpr std::chrono::seconds shared_mapping_time{30};
inline constexpr size_t shared_pass_changes = 250'000;
/// For the same reason, queries look at a shared index anew after this long.
inline constexpr std::chrono::seconds shared_state_lifetime{10};
/// Its transactions are bounded too. Replaced pages past these are erased after the commit.
inline constexpr size_t shared_erasures_per_write = 1000;
/// How often a node looks whether another has finished an update.
inline constexpr std::chrono::milliseconds first_pause_for_other_node{4};
inline constexpr std::chrono::milliseconds longest_pause_for_other_node{250};

}  // namespace coppice::index_tuning
