#include "views/script/conversion.hpp"

#include <charconv>
#include <cmath>
#include <span>

#include "support/json_writer.hpp"

namespace coppice::script {
namespace {

// A value that shares its parts can stand for any amount of JSON, so writing looks at the limits this often.
constexpr size_t values_between_checks = 1024;

Value number_from_json(JSContext* context, JsonView json) {
  const std::optional<int64_t> integer = json.text() == "-0" ? std::nullopt : json.integer();
  return {context, integer ? JS_NewInt64(context, *integer) : JS_NewFloat64(context, json.number())};
}

Value array_from_json(Runtime& runtime, JsonView json, Mutability mutability) {
  JSContext* const context = runtime.context();
  Value array(context, JS_NewArray(context));
  uint32_t index = 0;
  for (const JsonView element : json.elements()) {
    array.set_element(index++, from_json(runtime, element, mutability), property_flags(mutability));
  }
  if (mutability == Mutability::frozen) {
    checked(JS_DefineProperty(context, array.get(), runtime.known().length, JS_UNDEFINED, JS_UNDEFINED,
                              JS_UNDEFINED, JS_PROP_HAS_WRITABLE));
    checked(JS_PreventExtensions(context, array.get()));
  }
  return array;
}

// Members are defined rather than assigned, so that one named `__proto__` is only data.
Value object_from_json(Runtime& runtime, JsonView json, Mutability mutability) {
  JSContext* const context = runtime.context();
  Value object(context, JS_NewObject(context));
  std::string scratch;
  for (const JsonMember& member : json.members()) {
    const Atom name(context, member.key.string(scratch));
    checked(JS_DefinePropertyValue(context, object.get(), name.get(),
                                   from_json(runtime, member.value, mutability).release(),
                                   property_flags(mutability)));
  }
  if (mutability == Mutability::frozen) checked(JS_PreventExtensions(context, object.get()));
  return object;
}

/// An object's own enumerable string keys.
class Keys {
 public:
  Keys(JSContext* context, JSValue object) : context_(context) {
    checked(run_script(context, [&] {
      return JS_GetOwnPropertyNames(context, &keys_, &count_, object, JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY);
    }));
  }
  ~Keys() {
    if (is_abandoned(context_)) return;
    for (const JSPropertyEnum& key : all()) JS_FreeAtom(context_, key.atom);
    js_free(context_, keys_);
  }
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;

  std::span<const JSPropertyEnum> all() const { return {keys_, count_}; }

 private:
  JSContext* context_;
  JSPropertyEnum* keys_ = nullptr;
  uint32_t count_ = 0;
};

class Stringifier {
 public:
  Stringifier(Runtime& runtime, std::string& out)
      : runtime_(runtime), context_(runtime.context()), out_(out) {}

  void write_root(JSValue value) {
    const size_t start = out_.size();
    if (!write(value, JS_UNDEFINED)) out_ += "null";
    if (may_repeat_keys_) out_.replace(start, out_.size(), Json::parse(out_.substr(start)).text());
  }

 private:
  /// False, having written nothing, for a value that JSON lacks. `key` is its name or index in its holder.
  bool write(JSValue value, JSValue key) {
    if (++count_ % values_between_checks == 0 || out_.size() > runtime_.limits().memory_bytes) {
      runtime_.check_limits(out_.size());
    }
    if (!JS_IsObject(value)) return write_primitive(value);
    const Value method = property(value, runtime_.known().to_json);
    if (!JS_IsFunction(context_, method.get())) return write_container(value);

    const Value name =
        JS_IsUndefined(key) ? Value::string(context_, "") : Value(context_, JS_ToString(context_, key));
    JSValue argument = name.get();
    const Value result =
        Value::of_script(context_, [&] { return JS_Call(context_, method.get(), value, 1, &argument); });
    return JS_IsObject(result.get()) ? write_container(result.get()) : write_primitive(result.get());
  }

  Value property(JSValue object, JSAtom name) {
    return {context_, runtime_.run([&] { return JS_GetProperty(context_, object, name); })};
  }

  bool write_primitive(JSValue value) {
    if (JS_IsString(value)) {
      append_json_string(out_, Text(context_, value).utf8(scratch_));
    } else if (JS_VALUE_GET_TAG(value) == JS_TAG_INT) {
      append_text(out_, JS_VALUE_GET_INT(value));
    } else if (JS_IsNumber(value)) {
      write_double(value);
    } else if (JS_IsBool(value)) {
      out_ += JS_VALUE_GET_BOOL(value) ? "true" : "false";
    } else if (JS_IsNull(value)) {
      out_ += "null";
    } else if (JS_IsBigInt(context_, value)) {
      fail("a BigInt cannot be written as JSON");
    } else {
      return false;
    }
    return true;
  }

  void write_double(JSValue value) {
    const double number = JS_VALUE_GET_FLOAT64(value);
    if (!std::isfinite(number)) {
      out_ += "null";
    } else if (std::abs(number) >= 1e-6 && std::abs(number) < 0x1p53) {
      // In this range JavaScript writes the same digits, more slowly.
      char digits[32];
      out_.append(digits,
                  std::to_chars(digits, digits + sizeof digits, number, std::chars_format::fixed).ptr);
    } else {
      out_ += Text(context_, value).raw();
    }
  }

  bool write_container(JSValue value) {
    const bool is_array = checked(JS_IsArray(context_, value));
    if (!is_array && JS_GetClassID(value) != runtime_.known().plain_object_class) {
      if (JS_IsFunction(context_, value)) return false;
      if (const Value inner = unboxed(value); !JS_IsObject(inner.get())) return write_primitive(inner.get());
    }
    if (++depth_ > max_json_depth) fail("the value is circular, or nested too deeply for JSON");
    is_array ? write_array(value) : write_object(value);
    --depth_;
    return true;
  }

  /// The primitive inside a Number, String or Boolean object. Any other object gives itself.
  Value unboxed(JSValue value) {
    const Value method = Value::copy(context_, value)["valueOf"];
    if (!JS_IsFunction(context_, method.get())) return Value::copy(context_, value);
    return Value::of_script(context_, [&] { return JS_Call(context_, method.get(), value, 0, nullptr); });
  }

  void write_array(JSValue array) {
    uint32_t length = 0;
    const Value length_value = property(array, runtime_.known().length);
    checked(runtime_.run([&] { return JS_ToUint32(context_, &length, length_value.get()); }));
    out_ += '[';
    for (uint32_t index = 0; index < length; ++index) {
      if (index > 0) out_ += ',';
      const Value element(context_,
                          runtime_.run([&] { return JS_GetPropertyUint32(context_, array, index); }));
      if (!write(element.get(), JS_NewUint32(context_, index))) out_ += "null";
    }
    out_ += ']';
  }

  void write_object(JSValue object) {
    const Keys keys(context_, object);
    out_ += '{';
    const size_t first_member = out_.size();
    for (const JSPropertyEnum& key : keys.all()) {
      const size_t start = out_.size();
      if (start > first_member) out_ += ',';
      const Value name(context_, JS_AtomToString(context_, key.atom));
      write_key(Text(context_, name.get()));
      const Value member = property(object, key.atom);
      if (!write(member.get(), name.get())) out_.resize(start);
    }
    out_ += '}';
  }

  void write_key(const Text& name) {
    const std::string_view text = name.utf8(scratch_);
    // Keys that differ only in a lone surrogate become equal, and normal form has no equal keys.
    if (text.data() != name.raw().data()) may_repeat_keys_ = true;
    append_json_string(out_, text);
    out_ += ':';
  }

  [[noreturn]] void fail(const char* message) {
    JS_ThrowTypeError(context_, "%s", message);
    throw PendingException{};
  }

  Runtime& runtime_;
  JSContext* context_;
  std::string& out_;
  std::string scratch_;
  size_t depth_ = 0;
  size_t count_ = 0;
  bool may_repeat_keys_ = false;
};

}  // namespace

Value from_json(Runtime& runtime, JsonView json, Mutability mutability) {
  JSContext* const context = runtime.context();
  if (json.is_string()) {
    std::string scratch;
    return Value::string(context, json.string(scratch));
  }
  if (json.is_object()) return object_from_json(runtime, json, mutability);
  if (json.is_array()) return array_from_json(runtime, json, mutability);
  if (json.is_boolean()) return {context, JS_NewBool(context, json.is_true())};
  if (json.is_null() || !json.exists()) return {context, JS_NULL};
  return number_from_json(context, json);
}

void append_json(Runtime& runtime, JSValue value, std::string& out) {
  Stringifier(runtime, out).write_root(value);
}

Json to_json(Runtime& runtime, JSValue value) {
  std::string text;
  append_json(runtime, value, text);
  return Json::trusted(std::move(text));
}

}  // namespace coppice::script
