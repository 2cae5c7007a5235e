#pragma once

#include <mutex>

#include "mobile/api/session.hpp"
#include "support/payload.hpp"

namespace coppice::mobile {

/// What a coppice_rows stands for.
class Rows : public Object {
 public:
  explicit Rows(SessionPtr session) : session_(std::move(session)) {}

  /// Null after the last.
  char* give_next();
  char* give_summary();

 private:
  /// False after the last.
  virtual bool append_next(Payload& out) = 0;
  virtual Json summary() const = 0;

  const SessionPtr session_;
  std::mutex mutex_;
  Payload row_;
};

}  // namespace coppice::mobile
