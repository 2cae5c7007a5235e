#include "support/signal.hpp"

#include <list>
#include <mutex>
#include <utility>
#include <vector>

namespace coppice {

struct Signal::Listeners {
  std::mutex mutex;
  std::list<std::shared_ptr<Subscription::Slot>> slots;
};

struct Subscription::Slot {
  // Held during a call, so that unsubscribing waits for it. Recursive, for a listener that unsubscribes.
  std::recursive_mutex calling;
  bool active = true;
  std::function<void()> listener;
  std::weak_ptr<Signal::Listeners> owner;
  std::list<std::shared_ptr<Slot>>::iterator position;
};

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  const Subscription replaced(std::exchange(slot_, std::move(other.slot_)));
  return *this;
}

Subscription::~Subscription() {
  if (!slot_) return;
  if (const auto owner = slot_->owner.lock()) {
    const std::lock_guard lock(owner->mutex);
    owner->slots.erase(slot_->position);
  }
  const std::lock_guard lock(slot_->calling);
  slot_->active = false;
}

Signal::Signal() : listeners_(std::make_shared<Listeners>()) {}

Subscription Signal::subscribe(std::function<void()> listener) {
  auto slot = std::make_shared<Subscription::Slot>();
  slot->listener = std::move(listener);
  slot->owner = listeners_;
  const std::lock_guard lock(listeners_->mutex);
  slot->position = listeners_->slots.insert(listeners_->slots.end(), slot);
  return Subscription(slot);
}

void Signal::notify() const {
  std::vector<std::shared_ptr<Subscription::Slot>> slots;
  {
    const std::lock_guard lock(listeners_->mutex);
    slots.assign(listeners_->slots.begin(), listeners_->slots.end());
  }
  for (const auto& slot : slots) {
    const std::lock_guard lock(slot->calling);
    if (slot->active) slot->listener();
  }
}

}  // namespace coppice
