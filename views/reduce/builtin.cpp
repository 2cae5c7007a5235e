// The built-in reductions that count or pick values.

#include <algorithm>
#include <utility>
#include <vector>

#include "support/json_writer.hpp"
#include "support/text.hpp"
#include "views/reduce/reducers.hpp"

namespace coppice {
namespace {

/// For reductions whose summary is their value.
class PlainReducer : public Reducer {
 public:
  Json take_value() final { return Json::trusted(take_summary()); }
};

class CountReducer final : public PlainReducer {
 public:
  void add_row(const IndexRow& /*row*/) override { ++count_; }
  void add_summary(std::string_view summary) override { count_ += parse_integer(summary).value_or(0); }
  std::string take_summary() override { return concat(std::exchange(count_, 0)); }

 private:
  uint64_t count_ = 0;
};

/// The value of the row that comes first in a direction.
class EndReducer final : public PlainReducer {
 public:
  explicit EndReducer(Direction direction) : direction_(direction) {}

  void add_row(const IndexRow& row) override { add_summary(row.value.text()); }
  void add_summary(std::string_view summary) override {
    if (value_.empty() || direction_ == Direction::descending) value_ = summary;
  }
  std::string take_summary() override { return std::exchange(value_, {}); }

 private:
  Direction direction_;
  std::string value_;
};

/// The values that come first when they are collated in a direction. As in CouchDB, equal ones count once.
class RankReducer final : public PlainReducer {
 public:
  RankReducer(Direction direction, size_t count) : direction_(direction), count_(count) {}

  void add_row(const IndexRow& row) override { add(row.value); }
  void add_summary(std::string_view summary) override {
    for (const JsonView value : JsonView::trusted(summary).elements()) {
      if (!add(value)) break;
    }
  }
  std::string take_summary() override { return to_json(std::exchange(values_, {})).text(); }

 private:
  bool add(JsonView value) {
    const auto precedes = [&](JsonView left, JsonView right) {
      return direction_ == Direction::ascending ? collate(left, right) < 0 : collate(left, right) > 0;
    };
    if (values_.size() == count_ && !precedes(value, values_.back())) return false;
    const auto place = std::lower_bound(values_.begin(), values_.end(), value, precedes);
    if (place == values_.end() || precedes(value, *place)) values_.emplace(place, value);
    if (values_.size() > count_) values_.pop_back();
    return true;
  }

  Direction direction_;
  size_t count_;
  std::vector<Json> values_;
};

}  // namespace

std::unique_ptr<Reducer> make_builtin_reducer(std::string_view name) {
  if (name == "_sum") return make_sum_reducer();
  if (name == "_stats") return make_stats_reducer();
  if (name == "_approx_count_distinct") return make_distinct_reducer();
  if (name == "_count") return std::make_unique<CountReducer>();
  if (name == "_first") return std::make_unique<EndReducer>(Direction::ascending);
  if (name == "_last") return std::make_unique<EndReducer>(Direction::descending);
  return std::make_unique<RankReducer>(
      name.starts_with("_top_") ? Direction::descending : Direction::ascending,
      parse_integer(name.substr(name.rfind('_') + 1)).value());
}

}  // namespace coppice
