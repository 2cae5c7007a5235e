#pragma once

#include <optional>

#include "http/context.hpp"

namespace coppice::http {

/// A feed outlasts the check of its credentials. This notices when the account has gone, has lost a role, or
/// has a new password.
class AccountWatch {
 public:
  explicit AccountWatch(const Context& context) : context_(context) {}

  /// Throws Error "unauthorized".
  void check();

 private:
  const Context& context_;
  std::optional<Sequence> checked_at_;
};

}  // namespace coppice::http
