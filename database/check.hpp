#pragma once

#include <memory>

#include "database/database.hpp"
#include "engine/check_report.hpp"

namespace coppice {

/// Verifies a database's trees, change rows, counts, conflict index, attachments and view indexes, a little
/// at a time, while it is in use. It pins old data. One thread at a time may use it.
///
///     DatabaseCheck check(database);
///     while (check.step()) show(check.progress());
class DatabaseCheck {
 public:
  /// For admins.
  explicit DatabaseCheck(Database database);
  ~DatabaseCheck();

  /// False once all is done, after which it must not be called. Damage is reported, not thrown.
  bool step();
  /// From 0 to 1.
  double progress() const;
  const CheckReport& report() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
