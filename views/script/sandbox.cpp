#include "views/script/sandbox.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/log.hpp"
#include "support/text.hpp"
#include "views/script/compiler.hpp"
#include "views/script/preludes.hpp"

namespace coppice::script {
namespace {

constexpr size_t max_logged_bytes = 16 << 10;
// A validation function's four, or a driver's three.
constexpr size_t max_arguments = 4;

/// In the order of Role.
constexpr std::array<std::string_view, 8> role_names = {"map",    "reduce", "filter", "validate_doc_update",
                                                        "update", "show",   "list",   "document_access"};

/// An index is rebuilt when its views or `views.lib` change, so its functions may depend on nothing else.
bool builds_index(Role role) { return role == Role::map || role == Role::reduce; }

std::optional<Fault> catch_fault(Runtime& runtime, FunctionRef<void()> body) try {
  body();
  return std::nullopt;
} catch (const PendingException&) {
  return Fault::take(runtime);
}

}  // namespace

/// All that a script can reach outside its runtime.
class Sandbox::Host {
 public:
  using Function = Value (*)(Sandbox&, JSValue first, JSValue second);

  template <Function Implementation>
  static void define(JSContext* context, const Value& holder, const char* name) {
    // Declaring two parameters makes QuickJS pass at least two.
    Value function(context, JS_NewCFunction(context, enter<Implementation>, name, 2));
    checked(JS_SetPropertyStr(context, holder.get(), name, function.release()));
  }

  static Value emit(Sandbox& sandbox, JSValue key, JSValue value) {
    std::vector<Value>& emitted = sandbox.emitted_;
    if (emitted.size() == emitted.capacity())
      sandbox.runtime_.check_limits(2 * emitted.size() * sizeof(Value));
    emitted.push_back(Value::copy(sandbox.runtime_.context(), key));
    emitted.push_back(Value::copy(sandbox.runtime_.context(), value));
    return {};
  }

  /// Each name is kept with whether it may write.
  static Value read(Sandbox& sandbox, JSValue names, JSValue /*unused*/) {
    return emit(sandbox, names, JS_FALSE);
  }
  static Value write(Sandbox& sandbox, JSValue names, JSValue /*unused*/) {
    return emit(sandbox, names, JS_TRUE);
  }

  static Value log(Sandbox& sandbox, JSValue message, JSValue /*unused*/) {
    if (!log_enabled(LogLevel::info)) return {};
    const std::string text = Text(sandbox.runtime_.context(), message).str();
    write_log(LogLevel::info, concat(sandbox.label(), ": ", text.substr(0, max_logged_bytes)));
    return {};
  }

  /// Undefined if the design document has no string at that path.
  static Value compile_module(Sandbox& sandbox, JSValue path, JSValue /*unused*/) {
    const std::string id = Text(sandbox.runtime_.context(), path).str();
    if (builds_index(sandbox.role_) && !id.starts_with("views/lib/")) return {};
    JsonView source = *sandbox.design_;
    for (const std::string_view name : split(id, '/')) source = source[name];
    if (!source.is_string()) return {};
    return sandbox.runtime_.evaluate(
        concat("(function (module, exports, require) {", source.string(), "\n})"), id);
  }

  static Value send(Sandbox& sandbox, JSValue text, JSValue /*unused*/) {
    std::string scratch;
    if (sandbox.sink) (*sandbox.sink)(Text(sandbox.runtime_.context(), text).utf8(scratch));
    return {};
  }

  static Value get_row(Sandbox& sandbox, JSValue /*unused*/, JSValue /*unused*/) {
    const JsonView row = sandbox.rows ? (*sandbox.rows)() : JsonView();
    if (row.exists()) sandbox.runtime_.restart_clock();
    return from_json(sandbox.runtime_, row);
  }

 private:
  template <Function Implementation>
  static JSValue enter(JSContext* context, JSValue /*self*/, int /*count*/, JSValue* arguments) {
    auto& sandbox = *static_cast<Sandbox*>(JS_GetRuntimeOpaque(JS_GetRuntime(context)));
    JSValue result = JS_EXCEPTION;
    sandbox.runtime_.shield([&] { result = Implementation(sandbox, arguments[0], arguments[1]).release(); });
    return result;
  }
};

Sandbox::Sandbox(const DesignDocument& design, Role role, std::string_view name, std::string_view source,
                 const ScriptLimits& limits)
    : design_(design.json), design_id_(design.id), role_(role), name_(name), runtime_(limits) {
  JS_SetRuntimeOpaque(JS_GetRuntime(runtime_.context()), this);
  LazyObject::register_class(runtime_);
  const std::optional<Fault> fault = attempt([&] {
    install_globals();
    compile(source);
  });
  if (!fault) return;
  const std::string place = builds_index(role) ? concat(" in the '", name, "' view")
                            : name.empty()     ? concat(" in ", design.id)
                                               : concat(" '", name, "' in ", design.id);
  throw Error("compilation_error", concat("Compilation of the ", role_names[static_cast<size_t>(role)],
                                          " function", place, " failed: ", fault->describe()));
}

void Sandbox::install_globals() {
  JSContext* const context = runtime_.context();
  const Value host(context, JS_NewObject(context));
  const auto run_prelude = [&](std::string_view code) {
    JSValue argument = host.get();
    const Value prelude = runtime_.evaluate(std::string(code), "<prelude>");
    return Value(context, JS_Call(context, prelude.get(), JS_UNDEFINED, 1, &argument));
  };

  Host::define<Host::log>(context, host, "log");
  Host::define<Host::compile_module>(context, host, "compileModule");
  run_prelude(common_prelude);
  if (role_ == Role::map)
    Host::define<Host::emit>(context, Value(context, JS_GetGlobalObject(context)), "emit");
  if (role_ == Role::access) {
    const Value global(context, JS_GetGlobalObject(context));
    Host::define<Host::read>(context, global, "read");
    Host::define<Host::write>(context, global, "write");
  }
  if (role_ == Role::show || role_ == Role::list) {
    Host::define<Host::send>(context, host, "send");
    Host::define<Host::get_row>(context, host, "getRow");
    driver_ = run_prelude(rendering_prelude)[role_ == Role::show ? "show" : "list"];
  }
  if (!builds_index(role_)) this_.emplace(runtime_, *design_);
}

void Sandbox::compile(std::string_view source) {
  JSContext* const context = runtime_.context();
  function_ = evaluate_function(runtime_, std::string(source), label());
  const auto refuse = [&](std::string_view reason) {
    JS_Throw(context, Value::string(context, reason).release());
    throw PendingException{};
  };
  if (!JS_IsFunction(context, function_.get())) refuse("Expression does not eval to a function.");
  // What these throw goes into their result, so a validation function would accept everything.
  const std::string kind = Text(context, function_["constructor"]["name"].get()).str();
  if (kind != "Function") refuse("An async function or a generator cannot be used here.");
}

void Sandbox::lend(const ScriptLimits& limits) {
  runtime_.set_limits(limits);
  has_logged_fault_ = false;
}

std::optional<Fault> Sandbox::attempt(FunctionRef<void()> body) {
  runtime_.begin_call();
  const Runtime::Call watched(runtime_);
  emitted_.clear();
  std::optional<Fault> fault;
  try {
    try {
      fault = catch_fault(runtime_, body);
    } catch (const Abandoned&) {
      // The runtime has stopped, and knows why.
    }
    runtime_.throw_if_stopped();
  } catch (const Error& error) {
    if (error.name() != limit_error_name) throw;
    throw Error(error.name(), concat(label(), ": ", error.reason()));
  }
  return fault;
}

Value Sandbox::call(std::initializer_list<JSValue> arguments) {
  JSContext* const context = runtime_.context();
  const bool has_driver = JS_IsObject(driver_.get());
  std::array<JSValue, max_arguments> passed{function_.get()};
  JSValue* const end = std::copy(arguments.begin(), arguments.end(), passed.data() + (has_driver ? 1 : 0));
  return Value::of_script(context, [&] {
    return JS_Call(context, (has_driver ? driver_ : function_).get(), this_ ? this_->get() : JS_UNDEFINED,
                   static_cast<int>(end - passed.data()), passed.data());
  });
}

void Sandbox::log_fault(const Fault& fault, std::string_view circumstance) {
  if (std::exchange(has_logged_fault_, true) && !log_enabled(LogLevel::debug)) return;
  write_log(LogLevel::info,
            concat(label(), " threw for ", circumstance, ": ", fault.describe().substr(0, max_logged_bytes)));
}

std::string Sandbox::label() const {
  const std::string label = concat(design_id_, ' ', role_names[static_cast<size_t>(role_)]);
  return name_.empty() ? label : concat(label, " '", name_, '\'');
}

}  // namespace coppice::script
