#include "engine/access/principal_signals.hpp"

#include <set>

namespace coppice {

Subscription PrincipalSignals::subscribe(const Principals& principals, std::function<void()> listener) {
  struct Relays {
    std::vector<std::shared_ptr<Signal>> signals;
    std::vector<Subscription> subscriptions;
  };
  // Every signal leads to one of the listener's own, so that one subscription stops them all at once.
  Signal own;
  const auto relay = [own] { own.notify(); };
  auto relays = std::make_shared<Relays>();
  relays->subscriptions.push_back(all_.subscribe(relay));
  for (const std::string& principal : principals) {
    relays->subscriptions.push_back(relays->signals.emplace_back(signal_of(principal))->subscribe(relay));
  }
  return own.subscribe([relays = std::move(relays), listener = std::move(listener)] { listener(); });
}

void PrincipalSignals::notify(const std::vector<std::string>& principals) const {
  std::set<std::shared_ptr<Signal>> signals;
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& principal : principals) {
      const auto found = signals_.find(principal);
      if (found != signals_.end()) signals.insert(found->second.lock());
    }
  }
  for (const auto& signal : signals) {
    if (signal) signal->notify();
  }
}

std::shared_ptr<Signal> PrincipalSignals::signal_of(const std::string& principal) {
  const std::lock_guard lock(mutex_);
  if (signals_.size() >= size_to_prune_at_) {
    std::erase_if(signals_, [](const auto& entry) { return entry.second.expired(); });
    size_to_prune_at_ = 2 * signals_.size() + 1;
  }
  std::weak_ptr<Signal>& known = signals_[principal];
  std::shared_ptr<Signal> signal = known.lock();
  if (!signal) known = signal = std::make_shared<Signal>();
  return signal;
}

}  // namespace coppice
