#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "engine/access/document_access.hpp"
#include "support/signal.hpp"

namespace coppice {

/// Wakes those who wait for certain principals' documents, at a cost that does not depend on how many others
/// wait. Any thread may call any method.
class PrincipalSignals {
 public:
  [[nodiscard]] Subscription subscribe(const Principals& principals, std::function<void()> listener);
  /// A principal may be named many times.
  void notify(const std::vector<std::string>& principals) const;
  void notify_all() const { all_.notify(); }

 private:
  std::shared_ptr<Signal> signal_of(const std::string& principal);

  Signal all_;
  mutable std::mutex mutex_;
  /// The subscriptions own these.
  std::map<std::string, std::weak_ptr<Signal>> signals_;
  size_t size_to_prune_at_ = 0;
};

}  // namespace coppice
