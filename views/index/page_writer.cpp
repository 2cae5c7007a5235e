#include "views/index/page_writer.hpp"

#include "views/index/tuning.hpp"

namespace coppice {

PageWriter::PageWriter(IndexStorage& storage, IndexState& state, FunctionRef<void()> check)
    : storage_(storage), state_(state), check_(check), snapshot_(storage.snapshot()) {}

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
    storage_.write(batch_);
    batch_.truncate(0);
    unwritten_.clear();
  }
  batch_.put(IndexStorage::page_key({state_.number, state_.next_page}), page->bytes());
  unwritten_.push_back(std::move(page));
  return state_.next_page++;
}

void PageWriter::commit(const IndexName& name) {
  for (const uint64_t number : taken_) batch_.erase(IndexStorage::page_key({state_.number, number}));
  IndexStorage::put_state(batch_, name, state_);
  storage_.write(batch_);

  for (const uint64_t number : taken_) storage_.cache().erase({state_.number, number});
  uint64_t number = state_.next_page - unwritten_.size();
  for (PagePtr& page : unwritten_) storage_.cache().insert({state_.number, number++}, std::move(page));
}

}  // namespace coppice
