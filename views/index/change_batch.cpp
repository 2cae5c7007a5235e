#include "views/index/change_batch.hpp"

#include <algorithm>
#include <chrono>

#include "views/index/tuning.hpp"

namespace coppice {
namespace {

using Clock = std::chrono::steady_clock;

// A slow function can take minutes over one chunk, which a shutdown should not wait for.
constexpr std::chrono::milliseconds time_between_checks{100};

}  // namespace

ChangeBatch::ChangeBatch(const DocumentReader& reader, const MappingSetup& setup, Sequence after,
                         KeepGoing keep_going)
    : reader_(reader), setup_(setup), keep_going_(keep_going), reached_(after) {}

void ChangeBatch::run(ThreadPool& helpers, size_t helper_count) {
  threads_ = helper_count + 1;
  // A helper that starts late finds the batch ended, and must not keep its rows in memory until then.
  for (size_t count = 0; count < helper_count && helpers.backlog() < helper_count; ++count) {
    helpers.post([weak = weak_from_this()] {
      if (const auto batch = weak.lock()) batch->work();
    });
  }
  work();
  std::unique_lock lock(mutex_);
  all_idle_.wait(lock, [&] { return working_ == 0; });
  if (failure_) std::rethrow_exception(failure_);
}

void ChangeBatch::work() {
  std::unique_lock lock(mutex_);
  if (ended_) return;
  MappedRows& rows = *parts_.emplace_back(std::make_unique<MappedRows>(setup_));
  ++working_;
  lock.unlock();

  std::exception_ptr failure;
  try {
    map_chunks(rows);
    rows.sort();
  } catch (...) {
    failure = std::current_exception();
  }

  lock.lock();
  ended_ = true;
  if (!failure_) failure_ = failure;
  if (--working_ == 0) all_idle_.notify_all();
}

void ChangeBatch::map_chunks(MappedRows& rows) {
  // The reader's state has been read, so copying it while another thread reads changes nothing.
  const DocumentReader reader = reader_;
  std::unique_ptr<RowSource> source;
  for (uint64_t reported = 0;;) {
    std::vector<DocumentHead> heads = next_chunk(rows.bytes() - reported);
    if (heads.empty()) return;
    reported = rows.bytes();
    std::erase_if(heads, [&](const DocumentHead& head) {
      if (!setup_.definition.include_design && is_design_id(head.id)) return true;
      const bool has_no_rows = head.winner().deleted && !setup_.definition.include_deleted;
      if (has_no_rows) rows.remove(head.id);
      return has_no_rows;
    });
    if (!source && !heads.empty()) source = setup_.definition.row_source();
    const std::vector<Document> documents = reader.load_winners(heads);
    Clock::time_point checked = Clock::now();
    for (size_t index = 0; index < heads.size(); ++index) {
      rows.map(*source, heads[index], documents[index]);
      if (Clock::now() - checked < time_between_checks) continue;
      checked = Clock::now();
      const std::lock_guard lock(mutex_);
      if (failure_) return;
      ended_ = !keep_going_(reached_, bytes_) || ended_;
    }
  }
}

std::vector<DocumentHead> ChangeBatch::next_chunk(uint64_t bytes_added) {
  const std::lock_guard lock(mutex_);
  bytes_ += bytes_added;
  const Sequence newest = reader_.state().update_seq;
  ended_ = ended_ || reached_ >= newest || !keep_going_(reached_, bytes_);
  if (ended_) return {};
  const uint64_t left = newest - reached_;
  const uint64_t share = std::max<uint64_t>(left / (2 * threads_ - 1), index_tuning::min_chunk_documents);
  const size_t wanted =
      std::min<uint64_t>({reader_.batch_size(), index_tuning::max_chunk_documents, share, left});
  std::vector<DocumentHead> heads = reader_.changes(reached_, wanted);
  reached_ = heads.size() < wanted ? newest : heads.back().sequence;
  return heads;
}

std::vector<MappedRows*> ChangeBatch::parts() const {
  std::vector<MappedRows*> parts;
  for (const auto& part : parts_) parts.push_back(part.get());
  return parts;
}

void ChangeBatch::advance(IndexState& state) const {
  state.sequence = reached_;
  if (reached_ >= reader_.state().update_seq) state.whole_at = reached_;
}

}  // namespace coppice
