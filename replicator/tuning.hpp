#pragma once

#include <cstddef>
#include <cstdint>

namespace coppice::replication {

/// A span of time, or a moment counted from 1970 on a clock that never jumps.
using Milliseconds = int64_t;

/// What one replication may vary, to suit a small device or a test.
struct Tuning {
  /// Changes read, and documents stored, at once. Each batch costs the target an fsync.
  size_t batch_documents = 1000;
  /// Under the 1 MiB that proxies such as nginx allow a request by default.
  size_t batch_bytes = size_t{900} << 10;
  /// Batches between the changes feed and the target's disk: enough to keep every stage busy.
  size_t window_batches = 8;
  /// Reading pauses while this much waits to be stored.
  size_t window_bytes = size_t{32} << 20;
  /// It also pauses while this much waits for large attachments: some 80,000 documents of 600 bytes.
  size_t waiting_bytes = size_t{64} << 20;
  /// Requests for documents in flight, and as many again for large attachments, which wait on an fsync each.
  size_t parallel_requests = 8;

  /// A crash repeats at most this much comparing. Each checkpoint is a synced write on both sides.
  Milliseconds checkpoint_interval = 5'000;
  /// How long stopping waits for its last checkpoint.
  Milliseconds stop_deadline = 3'000;

  /// The wait doubles with each failure. The ceiling is low, as a long silence looks like a dead sync.
  Milliseconds first_retry = 100;
  Milliseconds longest_retry = 10'000;
  /// The ceiling for what only an operator can mend, such as a wrong password.
  Milliseconds longest_restart = 60'000;
  /// How often a one-shot replication repeats one request: for about 15 seconds.
  unsigned retries = 8;
  /// A connection is given up after this much silence. Idle feeds send a heartbeat well within it.
  Milliseconds connection_timeout = 60'000;
};

/// Limits that hold for every replication.
namespace limits {

/// A peer's Retry-After is honoured up to this.
inline constexpr Milliseconds longest_retry_after = 300'000;
/// Under the idle limits of common proxies and mobile networks.
inline constexpr Milliseconds heartbeat = 10'000;

/// A document with more attachment data travels alone, and only with the content that the target lacks.
inline constexpr uint64_t batched_attachment_bytes = uint64_t{16} << 10;
/// A one-shot sync then starts its second direction. It costs a checkpoint, which a quick transfer is not
/// worth.
inline constexpr Milliseconds attachments_before_yielding = 2'000;
/// Content that was delivered lately is offered again before it is sent, as an offer may have overtaken it.
inline constexpr size_t remembered_contents = 1024;

/// A request that was cut off is repeated at once this often, before that counts as a failure.
inline constexpr unsigned free_cuts = 3;
/// A request that is cut off sooner says nothing about how much the link can carry.
inline constexpr uint64_t telling_cut_bytes = 4096;
/// How long an upload that was cut off waits for its last bytes to reach the server's disk, and how often.
inline constexpr Milliseconds settling_wait = 50;
inline constexpr unsigned settling_waits = 4;
/// After a cut, a streamed feed starts with a page of this size. Pages then stay within an eighth of what the
/// reply has carried, and so does the loss at the next cut.
inline constexpr uint64_t cautious_page_bytes = uint64_t{16} << 10;
inline constexpr uint64_t pages_per_cautious_reply = 8;

/// A reply or stream frame held in memory, after inflating: eight of CouchDB's largest documents.
inline constexpr size_t message_bytes = size_t{64} << 20;
/// A streamed reply with attachments, which is spooled to disk.
inline constexpr uint64_t spooled_reply_bytes = uint64_t{64} << 30;
/// Receiving pauses while this much of a reply waits to be parsed.
inline constexpr size_t receive_buffer_bytes = size_t{1} << 20;
/// Revisions named in one URL. With ancestors, they stay under the 8 kB that servers commonly allow.
inline constexpr size_t revisions_in_url = 50;
inline constexpr unsigned redirects = 5;

/// Sessions that a checkpoint remembers: CouchDB's number, and fewer where the stream counts bytes.
/// A peer restored from before all of them is compared from the start.
inline constexpr size_t checkpoint_history = 50;
inline constexpr size_t streamed_checkpoint_history = 10;
/// Runs of sequences that a checkpoint remembers having delivered. A forgotten one costs only an echo.
inline constexpr size_t delivered_ranges = 16;
/// Passing over this many echoes again costs the source more than a checkpoint's request does.
inline constexpr uint64_t echoes_without_checkpoint = 100'000;
/// Revisions that an open feed remembers having come from its reader.
inline constexpr size_t remembered_arrivals = 100'000;

/// Cutting fewer ancestors than this saves less than it costs the target to check the cut.
inline constexpr size_t shortest_cut = 8;
/// When compaction has hidden which ancestor the target holds, a page of at most `few_changes` guesses that
/// it is among the newest `guessed_history`. A wrong guess costs a round trip.
inline constexpr size_t guessed_history = 32;
inline constexpr size_t few_changes = 100;

/// Refusals that a checkpoint and a status list by id. The rest are counted, and found again from the feed.
inline constexpr size_t listed_refusals = 1000;
inline constexpr size_t listed_refusal_bytes = size_t{128} << 10;
/// While refusals stand, an idle run asks whether its rights have changed, after waits that double.
inline constexpr Milliseconds first_rights_check = 1'000;
inline constexpr Milliseconds longest_rights_check = 60'000;

/// What a database remembers of one peer. Whatever it forgets only keeps a document from being removed.
inline constexpr size_t pulled_ranges = 4096;
inline constexpr size_t remembered_pushes = 8;
inline constexpr size_t waiting_withdrawals = 100'000;

}  // namespace limits
}  // namespace coppice::replication
