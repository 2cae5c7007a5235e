#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace coppice::replication {

namespace detail {

struct PromiseBase {
  struct ResumeCaller {
    bool await_ready() const noexcept { return false; }
    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> finished) const noexcept {
      return finished.promise().caller;
    }
    void await_resume() const noexcept {}
  };

  std::suspend_always initial_suspend() const noexcept { return {}; }
  ResumeCaller final_suspend() const noexcept { return {}; }
  void unhandled_exception() noexcept { exception = std::current_exception(); }

  std::coroutine_handle<> caller;
  std::exception_ptr exception;
};

template <class Result>
struct PromiseResult : PromiseBase {
  void return_value(Result value) { result.emplace(std::move(value)); }
  Result take() { return std::move(*result); }

  std::optional<Result> result;
};

template <>
struct PromiseResult<void> : PromiseBase {
  void return_void() const {}
  void take() const {}
};

}  // namespace detail

/// A coroutine that starts when it is awaited, and gives its caller a result or an exception.
///
/// g++ 12 can destroy an aggregate twice if it is a temporary in a `co_await` expression, and that includes
/// a lambda with captures by value. So name such arguments first, and capture by reference.
template <class Result = void>
class [[nodiscard]] Task {
 public:
  struct Promise : detail::PromiseResult<Result> {
    Task get_return_object() { return Task(std::coroutine_handle<Promise>::from_promise(*this)); }
  };
  using promise_type = Promise;

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) const noexcept {
    handle_.promise().caller = caller;
    return handle_;
  }
  Result await_resume() const {
    if (handle_.promise().exception) std::rethrow_exception(handle_.promise().exception);
    return handle_.promise().take();
  }

 private:
  explicit Task(std::coroutine_handle<Promise> handle) : handle_(handle) {}

  std::coroutine_handle<Promise> handle_;
};

/// The return type of a coroutine that starts at once and that nobody awaits. It must not throw.
struct Detached {
  struct Promise {
    Detached get_return_object() const noexcept { return {}; }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    [[noreturn]] void unhandled_exception() const noexcept { std::terminate(); }
  };
  using promise_type = Promise;
};

}  // namespace coppice::replication
