// `_approx_count_distinct`, by HyperLogLog.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "support/json_writer.hpp"
#include "views/reduce/reducers.hpp"

namespace coppice {
namespace {

/// As in CouchDB: 2,048 registers, for a standard error of about 2%.
constexpr unsigned index_bits = 11;
constexpr size_t register_count = size_t{1} << index_bits;

/// FNV-1a with a final mix. Summaries depend on it, so it cannot be the standard library's.
uint64_t stable_hash(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  hash = (hash ^ (hash >> 30)) * 0xBF58476D1CE4E5B9;
  hash = (hash ^ (hash >> 27)) * 0x94D049BB133111EB;
  return hash ^ (hash >> 31);
}

/// A summary lists the registers that are set, in two bytes each: the index, and five bits of rank.
class DistinctReducer final : public Reducer {
 public:
  void add_row(const IndexRow& row) override {
    const uint64_t hash = stable_hash(sort_key(row.key));
    raise(hash % register_count, std::min(std::countl_zero(hash) + 1, max_rank));
  }

  void add_summary(std::string_view summary) override {
    for (size_t at = 0; at + 1 < summary.size(); at += 2) {
      const int entry = static_cast<uint8_t>(summary[at]) << 8 | static_cast<uint8_t>(summary[at + 1]);
      raise(entry >> rank_bits, entry & max_rank);
    }
  }

  std::string take_summary() override {
    std::string summary;
    for (size_t index = 0; index < register_count; ++index) {
      if (ranks_[index] == 0) continue;
      const size_t entry = index << rank_bits | ranks_[index];
      summary += {static_cast<char>(entry >> 8), static_cast<char>(entry)};
    }
    ranks_ = {};
    return summary;
  }

  Json take_value() override {
    constexpr double size = register_count;
    double inverse_sum = 0;
    for (const uint8_t rank : ranks_) inverse_sum += 1.0 / static_cast<double>(uint64_t{1} << rank);
    const auto unset = static_cast<double>(std::count(ranks_.begin(), ranks_.end(), 0));
    ranks_ = {};
    const double estimate = 0.7213 / (1 + 1.079 / size) * size * size / inverse_sum;
    // While few registers are set, their number is the better guide.
    return to_json(
        std::llround(estimate <= 2.5 * size && unset > 0 ? size * std::log(size / unset) : estimate));
  }

 private:
  static constexpr unsigned rank_bits = 16 - index_bits;
  static constexpr int max_rank = (1 << rank_bits) - 1;

  void raise(size_t index, int rank) { ranks_[index] = std::max(ranks_[index], static_cast<uint8_t>(rank)); }

  std::array<uint8_t, register_count> ranks_{};
};

}  // namespace

std::unique_ptr<Reducer> make_distinct_reducer() { return std::make_unique<DistinctReducer>(); }

}  // namespace coppice
