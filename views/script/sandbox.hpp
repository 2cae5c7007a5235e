#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "views/design_document.hpp"
#include "views/script/fault.hpp"
#include "views/script/lazy_object.hpp"
#include "views/script/rendering.hpp"

namespace coppice::script {

/// One compiled function, with its own runtime and the globals of its role. For one thread at a time.
class Sandbox {
 public:
  /// Throws Error "compilation_error", or "os_process_error" if the top-level code reaches a limit.
  Sandbox(const DesignDocument& design, Role role, std::string_view name, std::string_view source,
          const ScriptLimits& limits);

  bool holds(const DesignDocument& design, Role role, std::string_view name) const {
    return design_ == design.json && role_ == role && name_ == name;
  }
  /// Readies it for a new borrower.
  void lend(const ScriptLimits& limits);
  /// The memory that keeping it costs.
  size_t size() const { return runtime_.heap_size() + design_->text().size() + output.capacity(); }
  Runtime& runtime() { return runtime_; }

  /// Runs `body`, which uses the runtime, as one call under the limits. Returns what the script threw, if
  /// anything. Throws Error "os_process_error" at a limit, and from then on.
  std::optional<Fault> attempt(FunctionRef<void()> body);
  /// Only inside `attempt`.
  Value call(std::initializer_list<JSValue> arguments);
  /// Logs one fault for each borrower: a map may throw for a million documents.
  void log_fault(const Fault& fault, std::string_view circumstance);

  /// The keys and values given to `emit`, in turn. As in CouchDB, they become JSON when the function returns.
  std::vector<Value>& emitted() { return emitted_; }
  /// A buffer that outlives a call, for the borrower's use.
  std::string output;
  /// Where `send` and `getRow` lead. Set only during a call.
  const TextSink* sink = nullptr;
  const NextRow* rows = nullptr;

 private:
  class Host;

  void install_globals();
  void compile(std::string_view source);
  std::string label() const;

  std::shared_ptr<const Json> design_;
  std::string design_id_;
  Role role_;
  std::string name_;
  Runtime runtime_;
  /// The design document as `this`, for the roles that may see it.
  std::optional<LazyObject> this_;
  Value function_;
  /// For shows and lists: see rendering_prelude.
  Value driver_;
  std::vector<Value> emitted_;
  bool has_logged_fault_ = false;
};

}  // namespace coppice::script
