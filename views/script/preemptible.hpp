#pragma once

#include <quickjs.h>

#include <atomic>
#include <chrono>
#include <csetjmp>

// QuickJS asks whether to stop only every 10,000 branches, and never inside a built-in function, so a search
// or a sort of long strings can run for hours unasked. A watchdog thread signals a thread whose call is
// overdue, and the handler jumps out of QuickJS. That runtime is then never touched again, except to free its
// blocks.
namespace coppice::script {

/// Unwinds our own frames after such a jump.
struct Abandoned {};

/// The part of a runtime that the signal handler sees. For one thread at a time.
class Preemptible {
 public:
  using Clock = std::chrono::steady_clock;

  /// While this lives, the watchdog holds the thread to the runtime's deadline. Calls may nest.
  class Call {
   public:
    explicit Call(Preemptible& runtime);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

   private:
    Preemptible* outer_;
  };

  static Preemptible& of(JSContext* context) {
    return *static_cast<Preemptible*>(JS_GetContextOpaque(context));
  }

  /// Makes one call into QuickJS that may run a script's code. Throws Abandoned.
  template <class Function>
  auto run(const Function& call_quickjs) {
    sigjmp_buf landing;
    sigjmp_buf* const outer = landing_.load(std::memory_order_relaxed);
    if (sigsetjmp(landing, 0) != 0) {
      set_landing(outer);
      throw Abandoned{};
    }
    set_landing(&landing);
    const auto result = call_quickjs();
    set_landing(outer);
    return result;
  }

  bool is_abandoned() const { return is_abandoned_.load(std::memory_order_relaxed); }

 protected:
  void attach(JSContext* context);
  void set_deadline(Clock::time_point deadline);
  Clock::time_point deadline() const { return deadline_; }
  /// The handler has found it past its deadline.
  bool is_overdue() const { return is_overdue_.load(std::memory_order_relaxed); }

  /// Runs our own code on QuickJS's behalf. It may hold locks and memory, so nothing jumps out of it.
  template <class Function>
  void uninterrupted(const Function& work) {
    sigjmp_buf* const landing = landing_.load(std::memory_order_relaxed);
    set_landing(nullptr);
    work();
    if (landing && is_abandoned()) siglongjmp(*landing, 1);
    set_landing(landing);
  }

 private:
  friend class Watchdog;

  void set_landing(sigjmp_buf* landing) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    landing_.store(landing, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  void preempt();

  JSRuntime* engine_ = nullptr;
  Clock::time_point deadline_;
  /// Set only while the thread is in QuickJS's own code.
  std::atomic<sigjmp_buf*> landing_ = nullptr;
  std::atomic<bool> is_overdue_ = false;
  std::atomic<bool> is_abandoned_ = false;
  /// The thread's processor time when it was first found overdue.
  std::chrono::nanoseconds warned_at_{};
};

}  // namespace coppice::script
