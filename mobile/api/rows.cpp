#include "mobile/api/rows.hpp"

#include "support/scope_exit.hpp"

namespace coppice::mobile {

char* Rows::give_next() {
  const std::lock_guard lock(mutex_);
  const ScopeExit reset([this] {
    if (!row_.is_text()) row_ = {};
    row_.text().clear();
  });
  if (!append_next(row_)) return nullptr;
  return row_.is_text() ? give(row_.text()) : give(row_.read_all());
}

char* Rows::give_summary() {
  const std::lock_guard lock(mutex_);
  return give(summary());
}

}  // namespace coppice::mobile

using namespace coppice::mobile;

bool coppice_next(coppice_rows* rows, char** row, coppice_error** error) {
  return guarded(error, [&] {
    require(row != nullptr, "row");
    *row = nullptr;
    *row = find<Rows>(rows, "rows")->give_next();
  });
}

char* coppice_summary(coppice_rows* rows, coppice_error** error) {
  return guarded(error, [&] { return find<Rows>(rows, "rows")->give_summary(); });
}
