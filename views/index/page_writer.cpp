#include "views/index/page_writer.hpp"

#include <span>

#include "views/index/tuning.hpp"

namespace coppice {

PageWriter::PageWriter(IndexStorage& storage, const IndexName& name, std::shared_ptr<const Snapshot> snapshot,
                       const IndexState& base, IndexState& state, FunctionRef<void()> check)
    : storage_(storage),
      update_{name, storage.is_shared() ? base.encode() : ""},
      state_(state),
      check_(check),
      snapshot_(std::move(snapshot)) {}

PagePtr PageWriter::take(uint64_t number) {
  taken_.push_back(number);
  const PageAddress address{state_.number, number};
  PagePtr page = storage_.cache().find(address);
  if (!page) page = storage_.load_page(*snapshot_, address);
  taken_bytes_ += page->bytes().size();
  return page;
}

uint64_t PageWriter::add(PagePtr page) {
  check_();
  if (batch_.byte_size() > index_tuning::spill_bytes) {
    write(IndexStorage::Step::pages);
    unwritten_.clear();
  }
  batch_.put(IndexStorage::page_key({state_.number, state_.next_page}), page->bytes());
  unwritten_.push_back(std::move(page));
  return state_.next_page++;
}

void PageWriter::write(IndexStorage::Step step) {
  storage_.is_shared() ? storage_.write_step(update_, step, batch_) : storage_.write(batch_);
  batch_.truncate(0);
}

void PageWriter::commit() {
  const size_t erasures_per_write = storage_.is_shared() ? index_tuning::shared_erasures_per_write : SIZE_MAX;
  std::span<const uint64_t> rest = taken_;
  const auto erase_some = [&] {
    for (size_t count = 0; count < erasures_per_write && !rest.empty(); ++count, rest = rest.subspan(1))
      batch_.erase(IndexStorage::page_key({state_.number, rest.front()}));
  };
  erase_some();
  IndexStorage::put_state(batch_, update_.name, state_);
  write(IndexStorage::Step::commit);
  for (; !rest.empty(); batch_.truncate(0)) {
    erase_some();
    storage_.write(batch_);
  }

  for (const uint64_t number : taken_) storage_.cache().erase({state_.number, number});
  uint64_t number = state_.next_page - unwritten_.size();
  for (PagePtr& page : unwritten_) storage_.cache().insert({state_.number, number++}, std::move(page));
}

}  // namespace coppice
