#include "views/script/lazy_object.hpp"

#include <algorithm>
#include <new>
#include <span>

namespace coppice::script {
namespace {

JSClassID lazy_class() {
  static const JSClassID id = [] {
    JSClassID fresh = JS_INVALID_CLASS_ID;
    return JS_NewClassID(&fresh);
  }();
  return id;
}

bool needs_escape(char character) {
  return character == '"' || character == '\\' || static_cast<unsigned char>(character) < 0x20;
}

}  // namespace

/// What the JavaScript object owns, and the methods that QuickJS calls on it.
struct LazyObject::Handle {
  /// Null once `whole` answers instead.
  LazyObject* source;
  JSValue whole;

  static Handle& of(JSValue object) { return *static_cast<Handle*>(JS_GetOpaque(object, lazy_class())); }

  /// Runs one of QuickJS's own operations on the plain object.
  static int on_whole(JSContext* context, JSValue object, FunctionRef<int(JSValue whole)> operation) {
    const Handle& handle = of(object);
    int result = -1;
    Runtime::of(context).shield([&] {
      if (handle.source) handle.source->convert_the_rest();
      if (!checked(JS_IsExtensible(context, object))) checked(JS_PreventExtensions(context, handle.whole));
      result = operation(handle.whole);
    });
    return result;
  }

  static int get_own_property(JSContext* context, JSPropertyDescriptor* descriptor, JSValue object,
                              JSAtom name) {
    LazyObject* const source = of(object).source;
    const Field* field = nullptr;
    if (source && !source->runtime_.shield([&] { field = source->find(name); })) return -1;
    if (!field) {
      return on_whole(context, object,
                      [&](JSValue whole) { return JS_GetOwnProperty(context, descriptor, whole, name); });
    }
    if (JS_IsUndefined(field->value.get())) return 0;
    if (descriptor) {
      *descriptor = {.flags = property_flags(source->mutability_),
                     .value = JS_DupValue(context, field->value.get()),
                     .getter = JS_UNDEFINED,
                     .setter = JS_UNDEFINED};
    }
    return 1;
  }

  static int get_own_property_names(JSContext* context, JSPropertyEnum** names, uint32_t* count,
                                    JSValue object) {
    return on_whole(context, object, [&](JSValue whole) {
      return JS_GetOwnPropertyNames(context, names, count, whole, JS_GPN_STRING_MASK | JS_GPN_SYMBOL_MASK);
    });
  }

  static int delete_property(JSContext* context, JSValue object, JSAtom name) {
    return on_whole(context, object,
                    [&](JSValue whole) { return JS_DeleteProperty(context, whole, name, 0); });
  }

  static int define_own_property(JSContext* context, JSValue object, JSAtom name, JSValue value,
                                 JSValue getter, JSValue setter, int flags) {
    return on_whole(context, object, [&](JSValue whole) {
      return JS_DefineProperty(context, whole, name, value, getter, setter, flags);
    });
  }

  static void mark(JSRuntime* runtime, JSValue object, JS_MarkFunc* marker) {
    JS_MarkValue(runtime, of(object).whole, marker);
  }

  static void finalize(JSRuntime* runtime, JSValue object) {
    Handle& handle = of(object);
    JS_FreeValueRT(runtime, handle.whole);
    js_free_rt(runtime, &handle);
  }
};

void LazyObject::register_class(Runtime& runtime) {
  static JSClassExoticMethods methods{.get_own_property = Handle::get_own_property,
                                      .get_own_property_names = Handle::get_own_property_names,
                                      .delete_property = Handle::delete_property,
                                      .define_own_property = Handle::define_own_property};
  const JSClassDef definition{
      .class_name = "Object", .finalizer = Handle::finalize, .gc_mark = Handle::mark, .exotic = &methods};
  if (JS_NewClass(JS_GetRuntime(runtime.context()), lazy_class(), &definition) < 0) throw std::bad_alloc();
}

LazyObject::LazyObject(Runtime& runtime, JsonView json) : runtime_(runtime), body_(json) { create(); }

LazyObject::LazyObject(Runtime& runtime, const Document* document, const DocumentFormat& format,
                       Mutability mutability)
    : runtime_(runtime),
      body_(document ? JsonView::trusted(document->body) : JsonView()),
      document_(document),
      format_(format),
      mutability_(mutability) {
  create();
}

LazyObject::~LazyObject() {
  if (runtime_.is_abandoned()) return;
  if (handle_ && handle_->source) {
    const bool is_kept = static_cast<const JSRefCountHeader*>(JS_VALUE_GET_PTR(get()))->ref_count > 1;
    // This fails only in a runtime that has stopped, where no method of the handle gets as far as `whole`.
    if (is_kept) runtime_.shield([this] { convert_the_rest(); });
    handle_->source = nullptr;
  }
  for (const Field& field : std::span(fields_).first(field_count_))
    JS_FreeAtom(runtime_.context(), field.name);
}

void LazyObject::create() {
  JSContext* const context = runtime_.context();
  if (!body_.is_object()) {
    object_ = Value(context, JS_NULL);
    return;
  }
  unscanned_ = body_.text().substr(1, body_.text().size() - 2);
  void* const memory = js_malloc(context, sizeof(Handle));
  if (!memory) throw PendingException{};
  object_ =
      Value(context, JS_NewObjectProtoClass(context, runtime_.known().object_prototype.get(), lazy_class()));
  handle_ = new (memory) Handle{.source = this, .whole = JS_UNDEFINED};
  JS_SetOpaque(get(), handle_);
  if (mutability_ == Mutability::frozen) JS_PreventExtensions(context, get());
}

/// Null if only the whole object can answer.
const LazyObject::Field* LazyObject::find(JSAtom name) {
  for (const Field& field : std::span(fields_).first(field_count_)) {
    if (field.name == name) return &field;
  }
  if (field_count_ == fields_.size()) return nullptr;

  JSContext* const context = runtime_.context();
  const Value key(context, JS_AtomToValue(context, name));
  std::optional<Value> value = JS_IsSymbol(key.get()) ? Value() : convert(Text(context, key.get()).raw());
  if (!value) return nullptr;
  return &(fields_[field_count_++] = {JS_DupAtom(context, name), std::move(*value)});
}

std::optional<Value> LazyObject::convert(std::string_view name) {
  JSContext* const context = runtime_.context();
  if (document_ && name.starts_with('_')) {
    if (name == "_id" && !document_->id.empty()) return Value::string(context, document_->id);
    if (name == "_rev" && !document_->revs.empty()) return Value::string(context, document_->rev().str());
    if (name == "_deleted") return document_->deleted ? Value(context, JS_TRUE) : Value();
    const bool is_added_by_format = name == "_attachments" ? !document_->attachments.empty()
                                    : name == "_revisions" ? format_.revisions
                                                           : !format_.extra_members.empty();
    if (is_added_by_format) return std::nullopt;
  }
  if (std::any_of(name.begin(), name.end(), needs_escape)) return std::nullopt;
  const JsonView value = find_in_body(name);
  return value.exists() ? from_json(runtime_, value, mutability_) : Value();
}

JsonView LazyObject::find_in_body(std::string_view name) {
  for (const JsonMember& member : std::span(scanned_).first(scanned_count_)) {
    if (member.raw_name() == name) return member.value;
  }
  JsonMember member;
  for (std::string_view rest = unscanned_; !rest.empty();) {
    take_json_item(rest, member);
    if (scanned_count_ < scanned_.size()) {
      scanned_[scanned_count_++] = member;
      unscanned_ = rest;
    }
    if (member.raw_name() == name) return member.value;
  }
  return {};
}

void LazyObject::convert_the_rest() {
  JSContext* const context = runtime_.context();
  const Json json = document_ ? document_json(*document_, format_) : Json(body_);
  Value whole(context, JS_NewObject(context));
  std::string scratch;
  for (const JsonMember& member : json.view().members()) {
    const Atom name(context, member.key.string(scratch));
    // What the script has already read keeps its identity, and any changes made inside it.
    Value value;
    for (const Field& field : std::span(fields_).first(field_count_)) {
      if (field.name == name.get()) value = Value::copy(context, field.value.get());
    }
    if (JS_IsUndefined(value.get())) value = from_json(runtime_, member.value, mutability_);
    checked(JS_DefinePropertyValue(context, whole.get(), name.get(), value.release(),
                                   property_flags(mutability_)));
  }
  *handle_ = {.source = nullptr, .whole = whole.release()};
}

}  // namespace coppice::script
