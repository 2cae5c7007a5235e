#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "mobile/api/handles.hpp"
#include "views/index/index_definition.hpp"

struct coppice_output {  // NOLINT(readability-identifier-naming): coppice.h names it.
  /// Set only for a map function.
  const coppice::RowSource::Emit* emit = nullptr;
  coppice::Json reply;
  std::optional<coppice::Error> failure;
};

namespace coppice::mobile {

/// Marks the time in which this thread runs the app's code. It must not wait for anything to close then,
/// because that may be waiting for it.
class CallbackScope {
 public:
  CallbackScope();
  ~CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
};
bool is_in_callback();

/// Runs `task` on a thread that belongs to no folder, so the task may close any.
void post(std::function<void()> task);

Error cancelled_error();

/// The app's context for a callback, which is released on destruction.
class AppContext {
 public:
  AppContext(void* context, void (*release)(void*)) noexcept : context_(context), release_(release) {}
  AppContext(AppContext&& other) noexcept
      : context_(other.context_), release_(std::exchange(other.release_, nullptr)) {}
  ~AppContext();

  void* get() const { return context_; }

 private:
  void* context_;
  void (*release_)(void*);
};

class Listener {
 public:
  explicit Listener(const coppice_listener& listener) noexcept
      : call_(listener.call), context_(listener.context, listener.release) {}

  bool exists() const { return call_ != nullptr; }
  void call(const std::string& json) const;

 private:
  decltype(coppice_listener::call) call_;
  AppContext context_;
};

class Function {
 public:
  explicit Function(const coppice_function& function) noexcept
      : call_(function.call), context_(function.context, function.release) {}

  bool exists() const { return call_ != nullptr; }
  /// Its reply, which may be missing. Throws its failure.
  Json call(const std::string& json, const RowSource::Emit* emit = nullptr) const;

 private:
  decltype(coppice_function::call) call_;
  AppContext context_;
};

/// An object that the library's own threads call into, and so one that closing must wait for.
class Hook : public Object {
 public:
  /// Adds the handle. Work that is done for the hook counts as a call on that handle.
  static void* install(const std::shared_ptr<Hook>& hook, const void* parent);

 protected:
  /// Runs `work` unless the handle has been closed. It counts as a callback throughout.
  static bool unless_closed(const void* handle, FunctionRef<void(Hook&)> work);
  /// Null until it is installed.
  const void* handle() const { return handle_; }

 private:
  /// Called once the handle exists. If it throws, the handle is closed.
  virtual void start() = 0;

  std::atomic<const void*> handle_ = nullptr;
};

/// A hook that does its work in steps, one at a time, and holds no thread between them.
class Worker : public Hook {
 public:
  /// Any thread may call it, and it returns at once. Wakes that come before the next step starts are one.
  void wake();

 private:
  /// Returns whether it has more to do at once.
  virtual bool step() = 0;
  /// Called if a step throws, which ends the work.
  virtual void fail(const Error& error) = 0;
  void schedule() const;
  void run();

  std::atomic<size_t> wakes_ = 0;
};

}  // namespace coppice::mobile
