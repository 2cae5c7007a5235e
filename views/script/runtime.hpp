#pragma once

#include <chrono>
#include <exception>

#include "support/function_ref.hpp"
#include "views/script/script_pool.hpp"
#include "views/script/value.hpp"

namespace coppice::script {

inline constexpr const char* limit_error_name = "os_process_error";

/// Every block that one runtime has allocated, so that all can be freed together. QuickJS may leak when it
/// runs out of memory, and its own teardown then aborts the process; this one cannot.
class Heap {
 public:
  Heap() = default;
  ~Heap();
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// As realloc, for a size above 0.
  void* resize(void* bytes, size_t size);
  void free(void* bytes);
  static size_t size_of(const void* bytes);
  size_t size() const { return size_; }

 private:
  struct Block {
    Block* previous;
    Block* next;
  };

  void link(Block* block);
  void unlink(Block* block);

  Block blocks_{&blocks_, &blocks_};
  size_t size_ = 0;
};

/// A QuickJS runtime and its one context, under limits. Values must be released before it is destroyed.
class Runtime : public Preemptible {
 public:
  explicit Runtime(const ScriptLimits& limits);
  static Runtime& of(JSContext* context) { return static_cast<Runtime&>(Preemptible::of(context)); }

  JSContext* context() const { return context_; }
  size_t heap_size() const { return heap_.size(); }
  const ScriptLimits& limits() const { return limits_; }
  void set_limits(const ScriptLimits& limits);

  /// Starts the clock, and measures the stack from the caller's frame, on whatever thread that is.
  void begin_call();
  void restart_clock();
  /// For our own work on a script's behalf, which holds `bytes` outside the heap. Throws once stopped.
  void check_limits(size_t bytes);

  /// A runtime that has stopped runs nothing more: a limit was reached, or a callback failed.
  bool is_stopped() const { return breach_ != Breach::none || failure_ || is_overdue(); }
  /// Throws the reason, if it has stopped.
  void throw_if_stopped() const;

  /// Runs the body of a callback, since no C++ exception may pass through QuickJS. Returns false, with a
  /// JavaScript exception pending, if it threw. Any but PendingException stops the runtime.
  bool shield(FunctionRef<void()> body) noexcept;

  /// Runs global code. Throws PendingException.
  Value evaluate(const std::string& code, const std::string& file_name);

  /// What conversions ask for again and again.
  struct Known {
    Value object_prototype;
    JSClassID plain_object_class = 0;
    JSAtom length = JS_ATOM_NULL;
    JSAtom to_json = JS_ATOM_NULL;
  };
  const Known& known() const { return known_; }

 private:
  enum class Breach { none, time, memory };

  static int interrupt(JSRuntime* runtime, void* self);
  static void* reallocate(JSMallocState* state, void* bytes, size_t size);
  bool catch_all(FunctionRef<void()> body) noexcept;
  void* resize(void* bytes, size_t size);
  bool may_allocate(size_t size);
  bool must_stop();

  Heap heap_;
  ScriptLimits limits_;
  Breach breach_ = Breach::none;
  std::exception_ptr failure_;
  JSContext* context_ = nullptr;
  Known known_;
};

}  // namespace coppice::script
