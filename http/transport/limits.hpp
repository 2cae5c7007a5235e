#pragma once

#include <cstddef>
#include <cstdint>

// The transport's fixed limits. Those that can be configured are in ServerSettings.
namespace coppice::http {

/// Room for `open_revs` with a thousand revisions, or `keys` with as many ids.
inline constexpr size_t max_target_bytes = 128 << 10;
/// The request line and headers together.
inline constexpr size_t max_head_bytes = max_target_bytes + (64 << 10);
inline constexpr size_t max_header_count = 256;

/// Parsing a larger body would hold up a loop's other clients. It is also the most that is read, and dropped,
/// to keep a connection open after an early reply.
inline constexpr size_t small_body_bytes = 64 << 10;
/// For a request that names no database and does not come from an admin, such as signing in.
inline constexpr uint64_t max_stranger_body_bytes = 1 << 20;
/// All the large bodies that are held in memory at one time, unless one alone is allowed more.
inline constexpr uint64_t body_budget_bytes = uint64_t{1} << 30;

/// Reading stops while this much input waits for the request before it, or for an upload's sink.
inline constexpr size_t max_waiting_input_bytes = 512 << 10;
/// No more of a reply is made while this much waits for the client.
inline constexpr size_t max_waiting_output_bytes = 256 << 10;
/// One read from a socket, or from a file that is being sent.
inline constexpr size_t piece_bytes = 256 << 10;
/// A connection gives back larger buffers between requests, so that idle ones stay cheap.
inline constexpr size_t max_kept_buffer_bytes = 4 << 10;

/// A smaller reply fits in one packet as it is.
inline constexpr size_t min_gzip_bytes = 1024;
/// About a fifth of a millisecond's work.
inline constexpr size_t max_gzip_bytes_on_loop = 16 << 10;

/// For each loop. Past it, requests would wait so long that their clients are better off retrying.
inline constexpr size_t max_pooled_requests = 4096;
/// A request that has waited this long for a worker is refused: its client may well have given up, and
/// working for those who have gone is how an overloaded server stays so.
inline constexpr uint64_t max_pool_wait_ms = 10'000;
/// A body must bring this much in each `client_timeout`, or a byte now and then would hold its memory for
/// ever.
inline constexpr size_t min_body_progress_bytes = 1024;
/// Connections past the configured limit are told to retry, and those past this many more are just closed.
inline constexpr size_t max_refused_connections = 256;

/// A connection between requests. Longer than clients' own limits, so that they, not we, close it.
inline constexpr uint64_t idle_timeout_ms = 600'000;
/// How long a client may stay silent before its closing connection is dropped.
inline constexpr uint64_t linger_ms = 5000;
/// How long requests in progress get to finish when the server stops.
inline constexpr uint64_t shutdown_grace_ms = 3000;

}  // namespace coppice::http
