#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

// JavaScript from design documents runs in QuickJS, with no access to files, the network or the process.
// Each function has a runtime of its own, so nothing passes between functions, design documents or databases
// through globals.
//
// What a script throws depends only on its input, so each kind of function gives it a meaning: a map that
// throws has no rows for that document. Running out of time or memory depends on the machine and the moment.
// So a script cannot catch it, and the call throws Error "os_process_error". An index must then stop at the
// document before and report the error: skipping it would make replicas, and rebuilds, disagree in silence.
// A built-in function that runs long is ended by force: see preemptible.hpp.
namespace coppice {

struct DesignDocument;

/// The comments give CouchDB's configuration keys.
struct ScriptLimits {
  /// [couchdb] os_process_timeout: for one call, or in a list function, from one row to the next.
  uint64_t timeout_ms = 5000;
  /// [quickjs] memory_limit_bytes: for one function's heap, and again for what one call returns or emits.
  uint64_t memory_bytes = uint64_t{64} << 20;
  /// [quickjs] stack_limit_bytes: a few thousand nested calls. Every calling thread must have this to spare.
  uint64_t stack_bytes = uint64_t{1} << 20;
  /// [query_server_config] reduce_limit: refuse a reduction that is not much smaller than its input.
  bool reduce_limit = true;
};

namespace script {

class Sandbox;
class Shelf;

/// What a function is for, which decides its globals.
enum class Role { map, reduce, filter, validate, update, show, list, access };

/// Puts a sandbox back in its pool.
struct SandboxReturn {
  Shelf* shelf = nullptr;
  /// See Turns. Null if it took none.
  const void* turn = nullptr;
  void operator()(Sandbox* sandbox) const;
};

using Lease = std::unique_ptr<Sandbox, SandboxReturn>;

}  // namespace script

/// Keeps compiled functions between uses, up to a bound, and starts nothing until the first. Any thread may
/// call any method. The classes in functions.hpp and rendering.hpp borrow from it, and must not outlive it.
class ScriptPool {
 public:
  explicit ScriptPool(ScriptLimits limits = {});
  ~ScriptPool();
  ScriptPool(const ScriptPool&) = delete;
  ScriptPool& operator=(const ScriptPool&) = delete;

  ScriptLimits limits() const;
  /// Holds for functions that are borrowed from now on.
  void set_limits(ScriptLimits limits);

  /// For a design document that is about to be saved. Throws Error "compilation_error" for a view. As in
  /// CouchDB, other functions and other languages fail only when they are used.
  void check(const DesignDocument& design);

  /// A compiled function that nobody else is using. Throws Error "compilation_error" or
  /// "unknown_query_language", or "service_unavailable" while many calls of it are stuck.
  script::Lease borrow(const DesignDocument& design, script::Role role, std::string_view name,
                       std::string_view source);

 private:
  std::unique_ptr<script::Shelf> shelf_;
};

}  // namespace coppice
