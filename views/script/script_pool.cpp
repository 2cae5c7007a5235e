#include "views/script/script_pool.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "support/text.hpp"
#include "views/script/sandbox.hpp"
#include "views/script/turns.hpp"

namespace coppice {
namespace script {
namespace {

// An idle function takes about 170 kB, so this keeps some two hundred. Compiling one again takes half a
// millisecond.
constexpr size_t max_idle_bytes = 32 << 20;
// One that has grown past this is hoarding, and would push out dozens of others.
constexpr size_t max_idle_sandbox_bytes = 16 << 20;

}  // namespace

/// The sandboxes that nobody is using.
class Shelf {
 public:
  explicit Shelf(const ScriptLimits& limits) : limits_(limits) {}

  ScriptLimits limits() const {
    const std::lock_guard lock(mutex_);
    return limits_;
  }

  void set_limits(const ScriptLimits& limits) {
    const std::lock_guard lock(mutex_);
    limits_ = limits;
  }

  /// Null if there is none.
  std::unique_ptr<Sandbox> take(const DesignDocument& design, Role role, std::string_view name) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(idle_.begin(), idle_.end(),
                                    [&](const auto& sandbox) { return sandbox->holds(design, role, name); });
    if (found == idle_.end()) return nullptr;
    std::unique_ptr<Sandbox> sandbox = std::move(*found);
    idle_.erase(found);
    idle_bytes_ -= sandbox->size();
    sandbox->lend(limits_);
    return sandbox;
  }

  void put(std::unique_ptr<Sandbox> sandbox) {
    if (sandbox->runtime().is_stopped() || sandbox->size() > max_idle_sandbox_bytes) return;
    // Declared before the lock, to be destroyed after it is released.
    Sandboxes evicted;
    const std::lock_guard lock(mutex_);
    idle_.push_front(std::move(sandbox));
    idle_bytes_ += idle_.front()->size();
    while (idle_bytes_ > max_idle_bytes) {
      idle_bytes_ -= idle_.back()->size();
      evicted.splice(evicted.end(), idle_, std::prev(idle_.end()));
    }
  }

  Turns turns;

 private:
  using Sandboxes = std::list<std::unique_ptr<Sandbox>>;

  mutable std::mutex mutex_;
  ScriptLimits limits_;
  /// The most recently used first.
  Sandboxes idle_;
  size_t idle_bytes_ = 0;
};

void SandboxReturn::operator()(Sandbox* sandbox) const {
  if (turn)
    shelf->turns.give_back(
        turn, sandbox->runtime().is_stopped() ? Turns::Ending::stopped : Turns::Ending::finished);
  shelf->put(std::unique_ptr<Sandbox>(sandbox));
}

}  // namespace script

ScriptPool::ScriptPool(ScriptLimits limits) : shelf_(std::make_unique<script::Shelf>(limits)) {}
ScriptPool::~ScriptPool() = default;

ScriptLimits ScriptPool::limits() const { return shelf_->limits(); }
void ScriptPool::set_limits(ScriptLimits limits) { shelf_->set_limits(limits); }

void ScriptPool::check(const DesignDocument& design) {
  if (design.language != DesignDocument::javascript) return;
  const auto compile = [&](script::Role role, const ViewDefinition& view, std::string_view source) {
    try {
      const script::Sandbox trial(design, role, view.name, source, limits());
    } catch (const Error& error) {
      throw Error("compilation_error", error.reason());
    }
  };
  for (const ViewDefinition& view : design.views) {
    compile(script::Role::map, view, view.map);
    if (!view.reduce.empty() && !view.has_builtin_reduce()) compile(script::Role::reduce, view, view.reduce);
  }
}

script::Lease ScriptPool::borrow(const DesignDocument& design, script::Role role, std::string_view name,
                                 std::string_view source) {
  if (design.language != DesignDocument::javascript) {
    throw Error("unknown_query_language",
                concat(design.id, " is in ", design.language, ", but only JavaScript functions can be run."));
  }
  // Indexes have threads of their own, and must not fail because requests are slow.
  const bool is_for_index = role == script::Role::map || role == script::Role::reduce;
  const void* const turn = is_for_index ? nullptr : design.json.get();
  if (turn) shelf_->turns.take(turn, design.id);
  try {
    std::unique_ptr<script::Sandbox> sandbox = shelf_->take(design, role, name);
    if (!sandbox) sandbox = std::make_unique<script::Sandbox>(design, role, name, source, limits());
    return {sandbox.release(), script::SandboxReturn{shelf_.get(), turn}};
  } catch (...) {
    if (turn) shelf_->turns.give_back(turn, script::Turns::Ending::stopped);
    throw;
  }
}

}  // namespace coppice
