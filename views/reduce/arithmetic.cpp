// `_sum` and `_stats`. Each takes its own results as input, so a summary is simply the result.

#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "support/error.hpp"
#include "support/json_writer.hpp"
#include "views/reduce/decimal.hpp"
#include "views/reduce/reducers.hpp"

namespace coppice {
namespace {

/// A sum of objects with ever new names grows with the view. Past this many it is not a reduction.
constexpr size_t max_summed_members = 100'000;

/// A number, an array of numbers, or an object of sums.
class Sum {
 public:
  static constexpr std::string_view requirement =
      "The _sum function requires that map values be numbers, arrays of numbers, or objects. Objects cannot "
      "be "
      "mixed with other data structures. Objects can be arbitrarily nested, provided that the values for all "
      "fields are themselves numbers, arrays of numbers, or objects.";

  /// False if `value` cannot be added. `members` counts the names that are new.
  bool add(JsonView value, size_t& members) {
    if (value.is_object()) return add_object(value, members);
    if (shape_ == Shape::object) return false;
    if (value.is_array()) return add_array(value);
    if (!value.is_number()) return false;
    shape_ = std::max(shape_, Shape::number);
    element(0) += Decimal(value);
    return true;
  }

  void write_json(JsonWriter& writer) const {
    if (shape_ == Shape::object) {
      writer.begin_object();
      for (const auto& [name, sum] : members_) writer.field(name, sum);
      writer.end_object();
    } else if (shape_ == Shape::array) {
      writer.begin_array();
      for (const Decimal& number : numbers_) number.append_to(writer.next_value());
      writer.end_array();
    } else {
      numbers_.front().append_to(writer.next_value());
    }
  }

 private:
  enum class Shape { none, number, array, object };

  Decimal& element(size_t index) {
    return index < numbers_.size() ? numbers_[index] : numbers_.emplace_back();
  }

  /// A number counts as an array of one.
  bool add_array(JsonView array) {
    shape_ = Shape::array;
    size_t index = 0;
    for (const JsonView value : array.elements()) {
      if (!value.is_number()) return false;
      element(index++) += Decimal(value);
    }
    return true;
  }

  bool add_object(JsonView object, size_t& members) {
    if (shape_ != Shape::none && shape_ != Shape::object) return false;
    shape_ = Shape::object;
    std::string scratch;
    for (const JsonMember& member : object.members()) {
      const std::string_view name = member.key.string(scratch);
      auto place = members_.find(name);
      if (place == members_.end()) {
        place = members_.emplace(name, Sum()).first;
        ++members;
      }
      if (!place->second.add(member.value, members)) return false;
    }
    return true;
  }

  Shape shape_ = Shape::none;
  std::vector<Decimal> numbers_;
  std::map<std::string, Sum, std::less<>> members_;
};

struct Statistics {
  Decimal sum, count, min, max, sumsqr;

  /// Of a number, or of an object that already holds statistics.
  static std::optional<Statistics> of(JsonView value) {
    if (value.is_number()) {
      static const Decimal one(JsonView::trusted("1"));
      const Decimal number(value);
      return Statistics{number, one, number, number, number * number};
    }
    Statistics given;
    size_t found = 0;
    for (const JsonMember& member : value.members()) {
      for (const auto& [name, field] : fields()) {
        if (member.raw_name() != name || !member.value.is_number()) continue;
        given.*field = Decimal(member.value);
        ++found;
      }
    }
    return found == fields().size() ? std::optional(given) : std::nullopt;
  }

  void add(const Statistics& other) {
    sum += other.sum;
    count += other.count;
    sumsqr += other.sumsqr;
    if (other.min < min) min = other.min;
    if (max < other.max) max = other.max;
  }

  void write_json(JsonWriter& writer) const {
    writer.begin_object();
    for (const auto& [name, field] : fields()) (this->*field).append_to(writer.key(name).next_value());
    writer.end_object();
  }

  using Field = std::pair<std::string_view, Decimal Statistics::*>;
  static constexpr std::array<Field, 5> fields() {
    return {{{"sum", &Statistics::sum},
             {"count", &Statistics::count},
             {"min", &Statistics::min},
             {"max", &Statistics::max},
             {"sumsqr", &Statistics::sumsqr}}};
  }
};

/// The statistics of single values, or of each column of arrays of one length.
class Stats {
 public:
  static constexpr std::string_view requirement =
      "The _stats function requires that map values be numbers or arrays of numbers, all of one length.";

  bool add(JsonView value, size_t& /*members*/) {
    const bool is_first = !of_arrays_;
    if (is_first) of_arrays_ = value.is_array();
    if (*of_arrays_ != value.is_array()) return false;
    if (!value.is_array()) return add_to_column(0, value);
    if (!is_first && value.size() != columns_.size()) return false;
    size_t index = 0;
    for (const JsonView element : value.elements()) {
      if (!add_to_column(index++, element)) return false;
    }
    return true;
  }

  void write_json(JsonWriter& writer) const {
    if (*of_arrays_) {
      writer.value(columns_);
    } else {
      writer.value(columns_.front());
    }
  }

 private:
  bool add_to_column(size_t index, JsonView value) {
    const std::optional<Statistics> statistics = Statistics::of(value);
    if (!statistics) return false;
    if (index < columns_.size()) {
      columns_[index].add(*statistics);
    } else {
      columns_.push_back(*statistics);
    }
    return true;
  }

  std::optional<bool> of_arrays_;
  std::vector<Statistics> columns_;
};

/// A value that cannot be added makes an error the value of its group, and of no other.
template <class Total>
class ArithmeticReducer final : public Reducer {
 public:
  void add_row(const IndexRow& row) override { add(row.value); }

  void add_summary(std::string_view summary) override {
    if (!summary.starts_with(fault_mark)) {
      add(JsonView::trusted(summary));
    } else if (!culprit_.exists()) {
      culprit_ = Json(JsonView::trusted(summary.substr(1)));
    }
  }

  std::string take_summary() override {
    std::string summary;
    if (culprit_.exists()) {
      summary = concat(fault_mark, std::exchange(culprit_, {}).text());
    } else if (members_ <= max_summed_members) {
      JsonWriter(summary).value(total_);
    }
    total_ = {};
    members_ = 0;
    return summary;
  }

  Json take_value() override {
    std::string summary = take_summary();
    if (summary.empty()) {
      throw Error(std::string(reduce_overflow_error),
                  concat("Reduce output must shrink more rapidly: the sum has more than ", max_summed_members,
                         " members"));
    }
    if (!summary.starts_with(fault_mark)) return Json::trusted(std::move(summary));
    return json_object({{"error", "builtin_reduce_error"},
                        {"reason", Total::requirement},
                        {"caused_by", JsonView::trusted(std::string_view(summary).substr(1))}});
  }

 private:
  /// Starts a summary that holds the first value that could not be added.
  static constexpr char fault_mark = '!';

  void add(JsonView value) {
    if (culprit_.exists() || members_ > max_summed_members) return;
    if (!total_.add(value, members_)) culprit_ = Json(value);
  }

  Total total_;
  size_t members_ = 0;
  Json culprit_;
};

}  // namespace

std::unique_ptr<Reducer> make_sum_reducer() { return std::make_unique<ArithmeticReducer<Sum>>(); }

std::unique_ptr<Reducer> make_stats_reducer() { return std::make_unique<ArithmeticReducer<Stats>>(); }

}  // namespace coppice
