#include "replicator/compare/sorted_records.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "support/bytes.hpp"

namespace coppice::replication {
namespace {

constexpr size_t block_bytes = size_t{64} << 10;

}  // namespace

/// A sorted part of the file, in blocks of whole records.
class SortedRecords::Run {
 public:
  explicit Run(uint64_t offset) : offset_(offset) {}

  void add_block(size_t size) { block_sizes_.push_back(size); }
  const Record& record() const { return record_; }

  /// False at its end.
  bool advance(const File& file) {
    if (read_ == block_.size()) {
      if (blocks_read_ == block_sizes_.size()) return false;
      block_.clear();
      file.read(offset_, block_sizes_[blocks_read_++], block_);
      offset_ += block_.size();
      read_ = 0;
    }
    ByteReader reader(std::string_view(block_).substr(read_));
    record_.key = reader.sized();
    record_.value = reader.sized();
    read_ = block_.size() - reader.rest().size();
    return true;
  }

 private:
  uint64_t offset_;
  std::vector<size_t> block_sizes_;
  size_t blocks_read_ = 0;
  std::string block_;
  size_t read_ = 0;
  Record record_;
};

SortedRecords::SortedRecords(std::string spool_folder, size_t run_bytes)
    : spool_folder_(std::move(spool_folder)), run_bytes_(run_bytes) {}

SortedRecords::~SortedRecords() = default;

void SortedRecords::add(std::string key, std::string value) {
  pending_bytes_ += sizeof(Record) + key.size() + value.size();
  pending_.push_back({std::move(key), std::move(value)});
  if (pending_bytes_ >= run_bytes_) spill();
}

const SortedRecords::Record* SortedRecords::peek() {
  if (!std::exchange(is_reading_, true)) {
    runs_.empty() ? sort_pending() : spill();
    for (size_t run = 0; run < runs_.size(); ++run) {
      if (runs_[run].advance(*file_)) heap_.push_back(run);
    }
    std::make_heap(heap_.begin(), heap_.end(), std::bind_front(&SortedRecords::is_later, this));
  }
  if (runs_.empty()) return given_ < pending_.size() ? &pending_[given_] : nullptr;
  return heap_.empty() ? nullptr : &runs_[heap_.front()].record();
}

void SortedRecords::pop() {
  ++given_;
  if (runs_.empty()) return;
  const auto later = std::bind_front(&SortedRecords::is_later, this);
  std::pop_heap(heap_.begin(), heap_.end(), later);
  if (runs_[heap_.back()].advance(*file_)) {
    std::push_heap(heap_.begin(), heap_.end(), later);
  } else {
    heap_.pop_back();
  }
}

void SortedRecords::sort_pending() {
  std::stable_sort(pending_.begin(), pending_.end(),
                   [](const Record& left, const Record& right) { return left.key < right.key; });
}

void SortedRecords::spill() {
  // Its name is removed at once, so nothing is left however the program ends.
  if (!file_) file_ = File::create(TemporaryPath(spool_folder_).str());
  sort_pending();
  Run& run = runs_.emplace_back(file_size_);
  std::string block;
  for (const Record& record : pending_) {
    put_sized(block, record.key);
    put_sized(block, record.value);
    if (block.size() < block_bytes && &record != &pending_.back()) continue;
    file_->append(block);
    file_size_ += block.size();
    run.add_block(block.size());
    block.clear();
  }
  pending_.clear();
  pending_bytes_ = 0;
}

bool SortedRecords::is_later(size_t first, size_t second) const {
  const int order = runs_[first].record().key.compare(runs_[second].record().key);
  return order != 0 ? order > 0 : first > second;
}

}  // namespace coppice::replication
