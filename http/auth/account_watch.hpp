#pragma once

#include <optional>

#include "http/context.hpp"

namespace coppice::http {

/// A feed outlasts the check of its credentials. This notices when the account has gone, has lost a role, or
/// has a new password.
class AccountWatch {
 public:
  explicit AccountWatch(Context& context) : context_(context), is_restricted_(context.is_restricted()) {}

  /// Throws Error "unauthorized".
  void check();
  /// Under an access function, other members' writes do not wake a feed, so a change of accounts must. Then a
  /// new role ends the feed too, for its client to come back for that role's documents. Returns `listener`.
  std::function<void()> watch(std::function<void()> listener);

 private:
  const Context& context_;
  const bool is_restricted_;
  std::optional<Subscription> accounts_;
  std::optional<Sequence> checked_at_;
};

}  // namespace coppice::http
