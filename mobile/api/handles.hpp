#pragma once

#include <memory>
#include <string_view>

#include "mobile/api/boundary.hpp"

// A handle is a number in a table, not an address, and no number is used twice. So one that is used after it
// was closed, even by another thread at that very moment, gives an error. A call keeps its object alive.
namespace coppice::mobile {

/// What a handle stands for.
class Object : public std::enable_shared_from_this<Object> {
 public:
  virtual ~Object() = default;

  /// Called once, when the handle and those made from it have left the table. Calls may still be running.
  virtual void close() {}
};

/// The handle is closed with `parent`, which may be null. If that is closed already, so is `object`, and this
/// throws.
void* add_handle(std::shared_ptr<Object> object, const void* parent);
/// Throws Error "bad_request" for null, and "closed".
std::shared_ptr<Object> find_handle(const void* handle, std::string_view what);
[[noreturn]] void throw_wrong_kind(std::string_view what);

template <class Handle>
Handle* add(std::shared_ptr<Object> object, const void* parent) {
  return static_cast<Handle*>(add_handle(std::move(object), parent));
}

template <class Kind>
std::shared_ptr<Kind> find(const void* handle, std::string_view what) {
  std::shared_ptr<Kind> object = std::dynamic_pointer_cast<Kind>(find_handle(handle, what));
  if (!object) throw_wrong_kind(what);
  return object;
}

}  // namespace coppice::mobile
