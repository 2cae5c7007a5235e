#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace coppice::http {

enum class Method : uint8_t { copy, delete_, get, head, options, post, put, other };  // NOLINT(*-naming)

/// In upper case.
std::string_view method_name(Method method);

/// A header, or a parameter of a query or path.
struct Field {
  std::string_view name;
  std::string_view value;
};

/// Decodes "a=1&b=x+y", as in a query or a form. The fields point into `storage`, which is replaced.
std::vector<Field> parse_form(std::string_view text, std::string& storage);

/// What a client sent. Every view stays valid until the reply has ended.
class Request {
 public:
  Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  Method method() const { return method_; }
  std::string_view method_text() const { return method_text_; }
  /// The path and query, as they were sent.
  std::string_view target() const { return target_; }
  /// Split, then decoded. Empty segments are dropped, and `_design%2Fx` gives the same two as `_design/x`.
  std::span<const std::string_view> path() const { return path_; }

  /// Decoded, in the order sent.
  std::span<const Field> query_fields() const { return query_; }
  /// The last parameter of this name.
  std::optional<std::string_view> query(std::string_view name) const;
  /// "true" or "false". Throws Error "query_parse_error" for anything else.
  bool flag(std::string_view name, bool otherwise = false) const;
  /// A whole number. Throws Error "query_parse_error" for anything else.
  size_t count(std::string_view name, size_t otherwise) const;

  std::span<const Field> headers() const { return headers_; }
  /// The first header of this name, in any case.
  std::optional<std::string_view> header(std::string_view name) const;
  std::optional<std::string_view> cookie(std::string_view name) const;
  /// Whether Content-Type, less its parameters, is `media_type`.
  bool has_content_type(std::string_view media_type) const;
  /// Throws Error "bad_content_type" unless it is.
  void require_content_type(std::string_view media_type = "application/json") const;
  /// Whether Accept allows `media_type`, by name or by a wildcard. With no Accept, anything is allowed.
  bool accepts(std::string_view media_type) const;
  /// Whether Accept lists `media_type` itself.
  bool asks_for(std::string_view media_type) const;
  bool accepts_gzip() const;
  /// Whether If-None-Match lists `etag`, which is given without quotes.
  bool has_etag(std::string_view etag) const;

  /// Whole and inflated. Empty for an upload, whose body goes to its BodySink.
  std::string_view body() const { return body_; }
  /// The same, but throws Error "bad_request" if the request announced none.
  std::string_view required_body() const;
  /// These parse the body at each call, and throw Error "bad_request". They do not check Content-Type.
  Json json() const;
  Json json_object() const;

  /// The client's address, without a port.
  std::string_view peer() const { return peer_; }
  /// Whether it came over TLS, to us or, as it claims, to a proxy in front of us.
  bool seems_secure() const;

 private:
  friend class Exchange;
  friend class RequestParser;

  /// Throws Error "bad_request".
  void set_target(std::string_view target);

  std::string head_;
  std::string decoded_;
  Method method_ = Method::other;
  std::string_view method_text_;
  std::string_view target_;
  std::vector<std::string_view> path_;
  std::vector<Field> query_;
  std::vector<Field> headers_;
  std::string body_;
  std::string peer_;
  bool secure_ = false;
};

}  // namespace coppice::http
