#pragma once

#include <functional>
#include <memory>

namespace coppice {

/// Keeps a listener registered. Once it is destroyed the listener is not running, unless it is the
/// caller, and never runs again. So do not destroy it while holding a lock that the listener takes.
class Subscription {
 public:
  struct Slot;

  Subscription() = default;
  explicit Subscription(std::shared_ptr<Slot> slot) : slot_(std::move(slot)) {}
  Subscription(Subscription&&) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription();

 private:
  std::shared_ptr<Slot> slot_;
};

/// Tells listeners that something happened. Any thread may call any method, and subscriptions may
/// outlive it. Listeners run on the notifying thread: they must be quick, and must not throw.
class Signal {
 public:
  struct Listeners;

  Signal();
  [[nodiscard]] Subscription subscribe(std::function<void()> listener);
  void notify() const;

 private:
  std::shared_ptr<Listeners> listeners_;
};

}  // namespace coppice
