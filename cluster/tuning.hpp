#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace coppice::mongodb::tuning {

using std::chrono::milliseconds;
using std::chrono::seconds;

/// MongoDB's cost is by the row, so the keys that sequences number share one, this many at a time. More would
/// make each single write and read carry more of its neighbours.
inline constexpr uint8_t keys_per_row = 16;
/// A larger value goes into pieces, which are rows of their own, so no row nears MongoDB's 16 MB.
inline constexpr size_t max_packed_value_bytes = size_t{4} << 10;
inline constexpr size_t max_lone_value_bytes = size_t{64} << 10;
inline constexpr size_t piece_bytes = size_t{1} << 20;
/// A command or a reply holds at most 16 MB. One past half of that may have been cut short.
inline constexpr size_t max_message_bytes = size_t{8} << 20;
inline constexpr size_t max_ids_per_command = 4096;
inline constexpr size_t max_id_bytes_per_command = size_t{2} << 20;
/// Of values in pieces, read at once.
inline constexpr size_t large_values_bytes = size_t{4} << 20;
/// A scan does not know when it will be stopped, so it asks for more rows each time. The first three steps
/// just cover a reply's batch of 1,024.
inline constexpr std::array<int64_t, 4> scan_steps = {64, 192, 800, 2048};
/// Up to this many new rows travel with the changed ones, which saves a round trip. Inserting is faster.
inline constexpr size_t max_upserts = 4;

/// How long a request waits for a majority before it gets a 503.
inline constexpr seconds patience{5};
/// The same for work that has begun. It outlasts an election, and the locks of a node that has died.
inline constexpr seconds long_patience{15};
/// For making and sharding the collections, on a cluster that may itself be starting.
inline constexpr seconds set_up_patience{90};
inline constexpr milliseconds pause_after_failure{100};
/// A transaction that meets another's lock fails at once. It tries again after a random part of a pause that
/// grows to this, short enough to find the gaps between a busy node's commits.
inline constexpr milliseconds longest_pause_after_conflict{8};

/// Defaults for what the URL does not say. The driver's own would hold a request for minutes.
inline constexpr milliseconds server_selection_timeout{2000};
inline constexpr milliseconds connect_timeout{5000};
inline constexpr milliseconds socket_timeout{20'000};
/// More than a node has threads. They are opened as needed.
inline constexpr int32_t max_connections = 1024;

inline constexpr seconds beat_interval{1};
/// A node is dead once another has not seen it beat for this long, and has itself beaten this often
/// meanwhile, so that an election, which stops all, is not taken for a death.
inline constexpr seconds time_until_dead{7};
inline constexpr int beats_until_dead = 3;
/// So it gives up its own claims sooner.
inline constexpr seconds claim_lifetime{6};
/// How often claims are looked over for any that outlived their node.
inline constexpr uint64_t beats_between_sweeps = 30;
/// How long the change stream is waited for at a time, and so how long stopping may take.
inline constexpr milliseconds stream_wait{250};
inline constexpr milliseconds silence_interval{500};

}  // namespace coppice::mongodb::tuning
