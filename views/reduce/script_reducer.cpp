#include <optional>
#include <utility>
#include <vector>

#include "support/bytes.hpp"
#include "views/reduce/reducers.hpp"
#include "views/script/functions.hpp"

namespace coppice {
namespace {

/// One call gets at most about this much, which bounds the script's memory whatever the size of the group.
constexpr size_t max_row_bytes = 64 << 10;
constexpr size_t max_partials = 64;

/// A JavaScript reduce. Its summaries are its own results, which it gets back with `rereduce` set.
class ScriptReducer final : public Reducer {
 public:
  ScriptReducer(ScriptPool& scripts, const DesignDocument& design, const ViewDefinition& view)
      : scripts_(scripts), design_(design), view_(view) {}

  void add_row(const IndexRow& row) override {
    if (failure_) return;
    for (const std::string_view part : {row.key.text(), row.id, row.value.text()}) put_sized(rows_, part);
    if (rows_.size() >= max_row_bytes) reduce_rows();
  }

  void add_summary(std::string_view summary) override {
    reduce_rows();
    add_partial(Json(JsonView::trusted(summary)));
  }

  std::string take_summary() override {
    try {
      return take_value().text();
    } catch (const Error&) {
      return {};
    }
  }

  Json take_value() override {
    reduce_rows();
    if (partials_.size() > 1) rereduce();
    std::vector<Json> partials = std::exchange(partials_, {});
    if (!failure_) return std::move(partials.at(0));
    const Error failure = *failure_;
    // An overflow belongs to these rows. After anything else, such as a timeout, the function is not tried
    // again, or an update would wait that long for every page.
    if (failure.name() == reduce_overflow_error) failure_.reset();
    throw Error(failure);
  }

 private:
  void reduce_rows() {
    if (rows_.empty()) return;
    std::vector<ReduceRow> rows;
    for (ByteReader reader(rows_); !reader.empty();) {
      rows.push_back({.key = JsonView::trusted(reader.sized()),
                      .id = reader.sized(),
                      .value = JsonView::trusted(reader.sized())});
    }
    Json partial = call([&](ReduceFunction& function) { return function.reduce(rows); });
    rows_.clear();
    add_partial(std::move(partial));
  }

  void add_partial(Json partial) {
    if (failure_) return;
    partials_.push_back(std::move(partial));
    if (partials_.size() >= max_partials) rereduce();
  }

  void rereduce() {
    const std::vector<JsonView> views(partials_.begin(), partials_.end());
    partials_ = {call([&](ReduceFunction& function) { return function.rereduce(views); })};
  }

  Json call(FunctionRef<Json(ReduceFunction&)> action) {
    if (failure_) return {};
    try {
      if (!function_) function_.emplace(scripts_, design_, view_);
      return action(*function_);
    } catch (const Error& error) {
      failure_ = error;
      return {};
    }
  }

  ScriptPool& scripts_;
  const DesignDocument& design_;
  const ViewDefinition& view_;
  std::optional<ReduceFunction> function_;
  std::string rows_;
  std::vector<Json> partials_;
  std::optional<Error> failure_;
};

}  // namespace

std::unique_ptr<Reducer> make_reducer(ScriptPool& scripts, const DesignDocument& design,
                                      const ViewDefinition& view) {
  if (view.has_builtin_reduce()) return make_builtin_reducer(view.reduce);
  return std::make_unique<ScriptReducer>(scripts, design, view);
}

}  // namespace coppice
