#include "views/script/runtime.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::script {
namespace {

// Whatever is configured, there is room for the built-in objects and a few calls.
constexpr uint64_t min_memory_bytes = 1 << 20;
constexpr uint64_t min_stack_bytes = 64 << 10;
// A list function may run a reduce, and both must fit in a thread's 8 MB.
constexpr uint64_t max_stack_bytes = 3 << 20;

// QuickJS asks whether to stop every 10,000 branches or calls. Until it does, small blocks are still granted
// past the limit, by this much, because an interruption is better tested than a failure of every allocation.
constexpr uint64_t memory_grace_bytes = 8 << 20;
// Filling a block this large takes far longer than a branch, so the clock is read for each.
constexpr size_t large_block_bytes = 32 << 10;
// Keeps a setting from overflowing the clock.
constexpr uint64_t max_timeout_ms = uint64_t{30} * 24 * 3600 * 1000;

}  // namespace

Heap::~Heap() {
  for (Block* block = blocks_.next; block != &blocks_;) std::free(std::exchange(block, block->next));
}

void* Heap::resize(void* bytes, size_t size) {
  Block* const old_block = bytes ? static_cast<Block*>(bytes) - 1 : nullptr;
  if (old_block) unlink(old_block);
  auto* const block = static_cast<Block*>(std::realloc(old_block, sizeof(Block) + size));
  if (!block) {
    if (old_block) link(old_block);
    return nullptr;
  }
  link(block);
  return block + 1;
}

void Heap::free(void* bytes) {
  if (!bytes) return;
  Block* const block = static_cast<Block*>(bytes) - 1;
  unlink(block);
  std::free(block);
}

size_t Heap::size_of(const void* bytes) {
  return bytes ? malloc_usable_size(static_cast<Block*>(const_cast<void*>(bytes)) - 1) - sizeof(Block) : 0;
}

void Heap::link(Block* block) {
  *block = {.previous = &blocks_, .next = blocks_.next};
  blocks_.next->previous = block;
  blocks_.next = block;
  size_ += malloc_usable_size(block);
}

void Heap::unlink(Block* block) {
  block->previous->next = block->next;
  block->next->previous = block->previous;
  size_ -= malloc_usable_size(block);
}

Runtime::Runtime(const ScriptLimits& limits) {
  static constexpr JSMallocFunctions allocator{
      .js_malloc = [](JSMallocState* state, size_t size) { return reallocate(state, nullptr, size); },
      .js_free = [](JSMallocState* state, void* bytes) { reallocate(state, bytes, 0); },
      .js_realloc = reallocate,
      .js_malloc_usable_size = Heap::size_of,
  };
  restart_clock();
  JSRuntime* const runtime = JS_NewRuntime2(&allocator, this);
  context_ = runtime ? JS_NewContext(runtime) : nullptr;
  if (!context_) throw std::bad_alloc();
  attach(context_);
  JS_SetInterruptHandler(runtime, interrupt, this);

  const Value sample(context_, JS_NewObject(context_));
  known_ = {.object_prototype = Value(context_, JS_GetPrototype(context_, sample.get())),
            .plain_object_class = JS_GetClassID(sample.get()),
            .length = JS_NewAtom(context_, "length"),
            .to_json = JS_NewAtom(context_, "toJSON")};
  set_limits(limits);
}

void Runtime::set_limits(const ScriptLimits& limits) {
  limits_ = limits;
  limits_.memory_bytes = std::clamp<uint64_t>(limits.memory_bytes, min_memory_bytes, SIZE_MAX / 4);
  JS_SetMaxStackSize(JS_GetRuntime(context_),
                     std::clamp(limits.stack_bytes, min_stack_bytes, max_stack_bytes));
}

void Runtime::begin_call() {
  throw_if_stopped();
  JS_UpdateStackTop(JS_GetRuntime(context_));
  restart_clock();
}

void Runtime::restart_clock() {
  set_deadline(Clock::now() + std::chrono::milliseconds(std::min(limits_.timeout_ms, max_timeout_ms)));
}

void Runtime::check_limits(size_t bytes) {
  if (bytes > limits_.memory_bytes) breach_ = Breach::memory;
  if (must_stop()) throw_if_stopped();
}

void Runtime::throw_if_stopped() const {
  if (failure_) std::rethrow_exception(failure_);
  if (breach_ == Breach::time || (breach_ == Breach::none && is_overdue())) {
    throw Error(limit_error_name, concat("timed out after ", limits_.timeout_ms, " ms."));
  }
  if (breach_ == Breach::memory) {
    throw Error(limit_error_name, concat("needed more than its ", limits_.memory_bytes, " bytes of memory."));
  }
}

bool Runtime::shield(FunctionRef<void()> body) noexcept {
  bool succeeded = false;
  uninterrupted([&] { succeeded = catch_all(body); });
  return succeeded;
}

bool Runtime::catch_all(FunctionRef<void()> body) noexcept {
  try {
    throw_if_stopped();
    body();
    return true;
  } catch (const PendingException&) {
    return false;
  } catch (const Abandoned&) {
    return false;
  } catch (...) {
    failure_ = std::current_exception();
    JS_Throw(context_, JS_NULL);
    return false;
  }
}

Value Runtime::evaluate(const std::string& code, const std::string& file_name) {
  return Value::of_script(context_, [&] {
    return JS_Eval(context_, code.c_str(), code.size(), file_name.c_str(), JS_EVAL_TYPE_GLOBAL);
  });
}

int Runtime::interrupt(JSRuntime* runtime, void* self) {
  if (!static_cast<Runtime*>(self)->must_stop()) return 0;
  // No `catch` sees an interruption, but a promise swallows it. With no stack, nothing more can be called.
  JS_SetMaxStackSize(runtime, 1);
  return 1;
}

void* Runtime::reallocate(JSMallocState* state, void* bytes, size_t size) {
  auto& self = *static_cast<Runtime*>(state->opaque);
  void* result = nullptr;
  self.uninterrupted([&] { result = self.resize(bytes, size); });
  // QuickJS times its collections by this.
  state->malloc_size = self.heap_.size();
  return result;
}

void* Runtime::resize(void* bytes, size_t size) {
  if (size == 0) {
    heap_.free(bytes);
    return nullptr;
  }
  if (const size_t held = Heap::size_of(bytes); size > held && !may_allocate(size - held)) return nullptr;
  void* const result = heap_.resize(bytes, size);
  if (!result) breach_ = Breach::memory;
  return result;
}

bool Runtime::may_allocate(size_t size) {
  if (size > limits_.memory_bytes || heap_.size() + size > limits_.memory_bytes) breach_ = Breach::memory;
  if (size >= large_block_bytes) return !must_stop();
  return heap_.size() < limits_.memory_bytes + memory_grace_bytes;
}

bool Runtime::must_stop() {
  if (!is_stopped() && Clock::now() > deadline()) breach_ = Breach::time;
  return is_stopped();
}

}  // namespace coppice::script
