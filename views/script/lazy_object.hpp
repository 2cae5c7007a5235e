#pragma once

#include <array>
#include <optional>

#include "engine/document_json.hpp"
#include "views/script/conversion.hpp"

namespace coppice::script {

/// A JSON object as a script's argument. Most functions read a few fields of a document, so each field is
/// converted when it is first read. Anything else, such as listing the keys, writing, or keeping the object
/// past the call, converts the rest into a plain object that answers from then on. A script cannot tell.
class LazyObject {
 public:
  /// Once for each runtime, before any is made.
  static void register_class(Runtime& runtime);

  /// The source must outlive this. Both give null for what is no object.
  LazyObject(Runtime& runtime, JsonView json);
  LazyObject(Runtime& runtime, const Document* document, const DocumentFormat& format, Mutability mutability);
  ~LazyObject();
  LazyObject(const LazyObject&) = delete;
  LazyObject& operator=(const LazyObject&) = delete;

  JSValue get() const { return object_.get(); }

 private:
  struct Handle;
  struct Field {
    JSAtom name = JS_ATOM_NULL;
    /// Undefined if there is no such field.
    Value value;
  };

  void create();
  const Field* find(JSAtom name);
  std::optional<Value> convert(std::string_view name);
  JsonView find_in_body(std::string_view name);
  void convert_the_rest();

  Runtime& runtime_;
  JsonView body_;
  const Document* document_ = nullptr;
  DocumentFormat format_;
  Mutability mutability_ = Mutability::writable;
  Value object_;
  Handle* handle_ = nullptr;
  /// Both are searched in order, so they are short. A script that reads more fields gets the whole object.
  std::array<Field, 12> fields_;
  size_t field_count_ = 0;
  std::array<JsonMember, 24> scanned_;
  size_t scanned_count_ = 0;
  /// The body's members after those.
  std::string_view unscanned_;
};

}  // namespace coppice::script
