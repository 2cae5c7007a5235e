#pragma once

#include <quickjs.h>

#include <string>
#include <string_view>
#include <utility>

#include "views/script/preemptible.hpp"

// Ownership and errors around QuickJS's C interface. Only this folder includes it.
namespace coppice::script {

/// Unwinds our own frames while a JavaScript exception waits in the context.
struct PendingException {};

/// For the QuickJS calls that fail with a negative number.
inline int checked(int status) {
  if (status < 0) throw PendingException{};
  return status;
}

/// For each call into QuickJS that may run a script's code, be it only a getter: see Preemptible::run.
template <class Function>
auto run_script(JSContext* context, const Function& call_quickjs) {
  return Preemptible::of(context).run(call_quickjs);
}

/// Nothing is given back to a runtime that was left in the middle of a step.
inline bool is_abandoned(JSContext* context) { return Preemptible::of(context).is_abandoned(); }

/// One reference to a JavaScript value.
class Value {
 public:
  /// Takes over what a QuickJS call returned. Throws PendingException if the call failed.
  Value(JSContext* context, JSValue owned) : context_(context), value_(owned) {
    if (JS_IsException(owned)) throw PendingException{};
  }
  static Value copy(JSContext* context, JSValue borrowed) {
    return {context, JS_DupValue(context, borrowed)};
  }
  static Value string(JSContext* context, std::string_view text) {
    return {context, JS_NewStringLen(context, text.empty() ? "" : text.data(), text.size())};
  }

  /// What one call into QuickJS returns, if it may run a script's code.
  template <class Function>
  static Value of_script(JSContext* context, const Function& call_quickjs) {
    return {context, run_script(context, call_quickjs)};
  }

  Value() = default;
  Value(Value&& other) noexcept : context_(other.context_), value_(other.release()) {}
  Value& operator=(Value&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(value_, other.value_);
    return *this;
  }
  ~Value() {
    if (JS_VALUE_HAS_REF_COUNT(value_) && !is_abandoned(context_)) JS_FreeValue(context_, value_);
  }

  JSValue get() const { return value_; }
  /// For the calls that take over a reference.
  JSValue release() { return std::exchange(value_, JS_UNDEFINED); }

  Value operator[](const char* name) const {
    return of_script(context_, [&] { return JS_GetPropertyStr(context_, value_, name); });
  }
  void set_element(uint32_t index, Value element, int flags = JS_PROP_C_W_E) const {
    checked(JS_DefinePropertyValueUint32(context_, value_, index, element.release(), flags));
  }

 private:
  JSContext* context_ = nullptr;
  JSValue value_ = JS_UNDEFINED;
};

/// A property's name, as QuickJS interns it.
class Atom {
 public:
  Atom(JSContext* context, std::string_view name)
      : context_(context), atom_(JS_NewAtomLen(context, name.empty() ? "" : name.data(), name.size())) {
    if (atom_ == JS_ATOM_NULL) throw PendingException{};
  }
  ~Atom() {
    if (!is_abandoned(context_)) JS_FreeAtom(context_, atom_);
  }
  Atom(const Atom&) = delete;
  Atom& operator=(const Atom&) = delete;

  JSAtom get() const { return atom_; }

 private:
  JSContext* context_;
  JSAtom atom_;
};

/// A value as `String(value)` gives it. ASCII strings are not copied.
class Text {
 public:
  Text(JSContext* context, JSValue value) : context_(context) {
    const auto convert = [&] { return JS_ToCStringLen(context, &size_, value); };
    data_ = JS_IsString(value) ? convert() : run_script(context, convert);
    if (!data_) throw PendingException{};
  }
  ~Text() {
    if (!is_abandoned(context_)) JS_FreeCString(context_, data_);
  }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;

  /// UTF-8, except that half a surrogate pair is encoded as if it were a character.
  std::string_view raw() const { return {data_, size_}; }
  /// With U+FFFD for each such half. `scratch` is used only if there is one.
  std::string_view utf8(std::string& scratch) const;
  std::string str() const;

 private:
  JSContext* context_;
  size_t size_ = 0;
  const char* data_ = nullptr;
};

}  // namespace coppice::script
