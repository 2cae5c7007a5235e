#include "mobile/api/callbacks.hpp"

#include "support/thread_pool.hpp"

namespace coppice::mobile {
namespace {

/// A thread starts only when all others are inside a callback, so this many may be slow at once.
constexpr size_t max_callback_threads = 64;

thread_local size_t callback_depth = 0;

bool answer(coppice_output* output, FunctionRef<void()> body) noexcept {
  if (output == nullptr) return false;
  return guarded(nullptr, [&] {
    try {
      body();
    } catch (...) {
      if (!output->failure) output->failure = current_error();
      throw;
    }
  });
}

}  // namespace

CallbackScope::CallbackScope() { ++callback_depth; }
CallbackScope::~CallbackScope() { --callback_depth; }
bool is_in_callback() { return callback_depth > 0; }

void post(std::function<void()> task) {
  // Never destroyed: exiting must not wait for the app's callbacks.
  static auto* const pool = new ThreadPool(max_callback_threads);
  pool->post(std::move(task));
}

Error cancelled_error() { return {"cancelled", "The callback returned false."}; }

AppContext::~AppContext() {
  const CallbackScope scope;
  if (release_ != nullptr) release_(context_);
}

void Listener::call(const std::string& json) const {
  const CallbackScope scope;
  call_(context_.get(), json.c_str());
}

Json Function::call(const std::string& json, const RowSource::Emit* emit) const {
  const CallbackScope scope;
  coppice_output output{.emit = emit};
  const bool succeeded = call_(context_.get(), json.c_str(), &output);
  if (output.failure) throw std::move(*output.failure);
  if (!succeeded) throw cancelled_error();
  return std::move(output.reply);
}

void* Hook::install(const std::shared_ptr<Hook>& hook, const void* parent) {
  void* const handle = add_handle(hook, parent);
  hook->handle_ = handle;
  try {
    hook->start();
  } catch (...) {
    // Waiting would be for this very call.
    const CallbackScope scope;
    coppice_close(handle);
    throw;
  }
  return handle;
}

bool Hook::unless_closed(const void* handle, FunctionRef<void(Hook&)> work) {
  const CallbackScope scope;
  const std::shared_ptr<Hook> hook = guarded(nullptr, [&] { return find<Hook>(handle, "hook"); });
  if (hook) work(*hook);
  return hook != nullptr;
}

void Worker::wake() {
  if (wakes_++ == 0) schedule();
}

void Worker::schedule() const {
  post([handle = handle()] { unless_closed(handle, [](Hook& hook) { static_cast<Worker&>(hook).run(); }); });
}

void Worker::run() {
  const size_t answered = wakes_;
  try {
    if (step() || (wakes_ -= answered) > 0) schedule();
  } catch (...) {
    // The wakes stay unanswered, so no other step is ever scheduled.
    fail(current_error());
  }
}

}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

bool coppice_reply(coppice_output* output, const char* json) {
  return answer(output, [&] {
    if (output->emit != nullptr) throw bad_request("A map function emits, and cannot reply.");
    output->reply = json_argument(json, "json");
  });
}

bool coppice_emit(coppice_output* output, const char* key, const char* value) {
  return answer(output, [&] {
    if (output->emit == nullptr) throw bad_request("Only a map function can emit.");
    (*output->emit)(0, json_argument(key, "key"), json_argument(value != nullptr ? value : "null", "value"));
  });
}

bool coppice_fail(coppice_output* output, const char* reason) {
  return answer(output, [&] { throw Error("cancelled", std::string(text_argument(reason, "reason"))); });
}
