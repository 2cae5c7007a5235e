#pragma once

#include <exception>
#include <string>
#include <utility>

namespace coppice {

/// A failure, in CouchDB's words: `name` is its "error" field, such as "conflict".
/// It becomes a status code only at the HTTP and C boundaries.
class Error : public std::exception {
 public:
  /// `detail` is for people, where CouchDB's fixed `reason` does not name the cause.
  Error(std::string name, std::string reason, const std::string& detail = {})
      : name_(std::move(name)),
        reason_(std::move(reason)),
        explained_(detail.empty() ? "" : reason_ + ": " + detail) {}

  const std::string& name() const noexcept { return name_; }
  const std::string& reason() const noexcept { return reason_; }
  /// The reason, with any detail.
  const char* what() const noexcept override { return (explained_.empty() ? reason_ : explained_).c_str(); }

 private:
  std::string name_;
  std::string reason_;
  std::string explained_;
};

inline Error bad_request(std::string reason) { return {"bad_request", std::move(reason)}; }
inline Error not_found(std::string reason) { return {"not_found", std::move(reason)}; }
inline Error forbidden(std::string reason) { return {"forbidden", std::move(reason)}; }
inline Error unauthorized(std::string reason) { return {"unauthorized", std::move(reason)}; }
inline Error update_conflict() { return {"conflict", "Document update conflict."}; }

/// Stored bytes that are not what was written.
inline Error corruption(std::string reason) { return {"corruption", std::move(reason)}; }

/// The exception being handled, as an Error. Anything foreign becomes "unknown_error".
Error current_error();

}  // namespace coppice
