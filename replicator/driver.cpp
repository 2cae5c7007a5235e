#include "replicator/driver.hpp"

#include "support/random.hpp"

namespace coppice::replication {
namespace {

template <class Question>
Task<Outcome> ask(Endpoint& endpoint, const Question& question) {
  auto answer = co_await endpoint.answer(question);
  co_return Outcome(std::move(answer));
}

}  // namespace

Driver::Driver(EventLoop& loop, Specification specification, Connect connect, Listener listener)
    : loop_(loop),
      specification_(std::move(specification)),
      for_endpoints_(with_all_deletions(specification_)),
      connect_(std::move(connect)),
      listener_(std::move(listener)),
      machine_(make_plan(specification_), random_uuid()),
      timer_(loop, [this] { poll(); }) {
  for (const Side side : {Side::source, Side::target}) {
    if (Custodian::is_wanted(specification_, side)) custodians_.emplace_back(loop_, specification_, side);
  }
}

void Driver::poll() {
  const Milliseconds now = loop_.now();
  Actions actions = machine_.poll(now);
  for (Custodian& custodian : custodians_) custodian.follow(machine_.status());
  if (actions.disconnect) {
    for (Custodian& custodian : custodians_) custodian.end_session();
    for (auto* side : {&source_, &target_}) {
      if (const auto closing = std::exchange(*side, {})) closing->cancel();
    }
  }
  for (Actions::Work& work : actions.work) perform(std::move(work));
  if (actions.wake_at) {
    timer_.start(*actions.wake_at - now);
  } else {
    timer_.cancel();
  }
  listener_(actions);
}

Detached Driver::perform(Actions::Work work) {
  Outcome outcome;
  try {
    const std::shared_ptr<Endpoint> asked = endpoint(side_of(*work.request));
    for (Custodian& custodian : custodians_) co_await custodian.before(*work.request);
    auto task = std::visit([&](const auto& question) { return ask(*asked, question); }, *work.request);
    outcome = co_await task;
    for (Custodian& custodian : custodians_) co_await custodian.after(*work.request, outcome);
  } catch (...) {
    outcome = current_failure();
  }
  // Work that ends at once must not poll the machine from inside the poll that started it.
  loop_.post([this, ticket = work.ticket, outcome = std::make_shared<Outcome>(std::move(outcome))] {
    machine_.complete(ticket, std::move(*outcome), loop_.now());
    poll();
  });
}

std::shared_ptr<Endpoint> Driver::endpoint(Side side) {
  std::shared_ptr<Endpoint>& endpoint = side == Side::source ? source_ : target_;
  if (!endpoint)
    endpoint = connect_(side == Side::source ? specification_.source : specification_.target, for_endpoints_);
  return endpoint;
}

}  // namespace coppice::replication
