#include "http/request.hpp"

#include <algorithm>

#include "engine/document.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

/// In a query, each key, id or condition takes many times the memory of its text.
constexpr size_t max_query_values = 2'000'000;

/// Cuts off and returns the text before the first `separator`, or all of it.
std::string_view take_until(std::string_view& rest, char separator) {
  const size_t end = rest.find(separator);
  const std::string_view piece = rest.substr(0, end);
  rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
  return piece;
}

enum class UrlPart { path, query };

/// `storage` must have room reserved, so that earlier views of it stay valid.
std::string_view decode(std::string_view text, UrlPart part, std::string& storage) {
  const size_t start = storage.size();
  for (size_t at = 0; at < text.size(); ++at) {
    char character = text[at];
    if (character == '+' && part == UrlPart::query) {
      character = ' ';
    } else if (character == '%') {
      char byte = 0;
      if (text.size() - at > 2 && decode_hex(text.substr(at + 1, 2), &byte)) {
        character = byte;
        at += 2;
      } else if (part == UrlPart::path) {
        throw bad_request("invalid_url_encoding");
      }
    }
    storage += character;
  }
  return std::string_view(storage).substr(start);
}

void decode_form(std::string_view text, std::vector<Field>& fields, std::string& storage) {
  while (!text.empty()) {
    std::string_view pair = take_until(text, '&');
    if (pair.empty()) continue;
    const std::string_view name = decode(take_until(pair, '='), UrlPart::query, storage);
    fields.push_back({name, decode(pair, UrlPart::query, storage)});
  }
}

/// Requests through a proxy may name the scheme and host too.
std::string_view without_origin(std::string_view target) {
  if (target.starts_with('/') || target == "*") return target;
  if (!target.starts_with("http://") && !target.starts_with("https://")) {
    throw bad_request("The request's target must begin with a slash.");
  }
  return target.substr(std::min(target.size(), target.find_first_of("/?", target.find("//") + 2)));
}

bool has_zero_weight(std::string_view parameters) {
  while (!parameters.empty()) {
    const std::string_view parameter = trim(take_until(parameters, ';'));
    if (parameter.starts_with("q=")) return parameter.find_first_of("123456789") == std::string_view::npos;
  }
  return false;
}

/// Whether an Accept or Accept-Encoding header wants `name`, or nothing if it does not mention it.
std::optional<bool> preference(std::string_view list, std::string_view name) {
  while (!list.empty()) {
    std::string_view item = take_until(list, ',');
    if (equals_ignoring_case(trim(take_until(item, ';')), name)) return !has_zero_weight(item);
  }
  return std::nullopt;
}

std::string_view unquote(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

std::string_view method_name(Method method) {
  constexpr std::string_view names[] = {"COPY", "DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT", "OTHER"};
  return names[static_cast<size_t>(method)];
}

std::vector<Field> parse_form(std::string_view text, std::string& storage) {
  storage.clear();
  storage.reserve(text.size());
  std::vector<Field> fields;
  decode_form(text, fields, storage);
  return fields;
}

void Request::set_target(std::string_view target) {
  target_ = target;
  decoded_.reserve(target.size());
  std::string_view query = without_origin(target);
  std::string_view path = take_until(query, '?');
  while (!path.empty()) {
    std::string_view segment = take_until(path, '/');
    if (segment.empty()) continue;
    if (segment.find('%') != std::string_view::npos) segment = decode(segment, UrlPart::path, decoded_);
    const bool names_document = path_.size() == 1 || (path_.size() == 3 && path_[1] == "_partition");
    const bool has_prefix = is_design_id(segment) || is_local_id(segment);
    if (names_document && has_prefix && segment.find('/') + 1 < segment.size()) {
      path_.push_back(take_until(segment, '/'));
    }
    path_.push_back(segment);
  }
  decode_form(query, query_, decoded_);
}

std::optional<std::string_view> Request::query(std::string_view name) const {
  for (auto field = query_.rbegin(); field != query_.rend(); ++field) {
    if (field->name == name) return field->value;
  }
  return std::nullopt;
}

bool Request::flag(std::string_view name, bool otherwise) const {
  const auto value = query(name);
  if (!value) return otherwise;
  if (*value == "true" || *value == "false") return *value == "true";
  throw Error("query_parse_error", concat("Invalid boolean parameter: \"", *value, '"'));
}

size_t Request::count(std::string_view name, size_t otherwise) const {
  const auto text = query(name);
  if (!text) return otherwise;
  const std::optional<int64_t> number = parse_integer<int64_t>(*text);
  if (!number) throw Error("query_parse_error", concat("Invalid value for integer: \"", *text, '"'));
  if (*number < 0) throw Error("query_parse_error", concat(name, " not in range of [0,infinity]"));
  return *number;
}

std::optional<std::string_view> Request::header(std::string_view name) const {
  for (const Field& field : headers_) {
    if (field.name.size() == name.size() && equals_ignoring_case(field.name, name)) return field.value;
  }
  return std::nullopt;
}

std::optional<std::string_view> Request::cookie(std::string_view name) const {
  std::string_view cookies = header("Cookie").value_or("");
  while (!cookies.empty()) {
    std::string_view pair = take_until(cookies, ';');
    if (trim(take_until(pair, '=')) == name) return unquote(trim(pair));
  }
  return std::nullopt;
}

bool Request::has_content_type(std::string_view media_type) const {
  std::string_view value = header("Content-Type").value_or("");
  return equals_ignoring_case(trim(take_until(value, ';')), media_type);
}

void Request::require_content_type(std::string_view media_type) const {
  if (!has_content_type(media_type))
    throw Error("bad_content_type", concat("Content-Type must be ", media_type));
}

bool Request::accepts(std::string_view media_type) const {
  const std::string_view accept = header("Accept").value_or("");
  if (accept.empty()) return true;
  if (const auto named = preference(accept, media_type)) return *named;
  const std::string family = concat(media_type.substr(0, media_type.find('/')), "/*");
  if (const auto by_family = preference(accept, family)) return *by_family;
  return preference(accept, "*/*").value_or(false);
}

bool Request::asks_for(std::string_view media_type) const {
  return preference(header("Accept").value_or(""), media_type).value_or(false);
}

bool Request::accepts_gzip() const {
  const std::string_view encodings = header("Accept-Encoding").value_or("");
  return preference(encodings, "gzip").value_or(preference(encodings, "*").value_or(false));
}

bool Request::has_etag(std::string_view etag) const {
  std::string_view tags = header("If-None-Match").value_or("");
  while (!tags.empty()) {
    std::string_view tag = trim(take_until(tags, ','));
    if (tag.starts_with("W/")) tag.remove_prefix(2);
    if (unquote(tag) == etag) return true;
  }
  return false;
}

bool Request::seems_secure() const {
  return secure_ || header("X-Forwarded-Proto") == "https" || header("X-Forwarded-Ssl") == "on";
}

std::string_view Request::required_body() const {
  if (body_.empty() && !header("Content-Length") && !header("Transfer-Encoding")) {
    throw bad_request("Missing request body");
  }
  return body_;
}

Json Request::json() const { return Json::parse(required_body()); }

Json Request::json_object() const {
  if (body_.size() > max_query_values &&
      std::count(body_.begin(), body_.end(), ',') >= ptrdiff_t{max_query_values}) {
    throw Error("too_large", concat("The request may hold at most ", max_query_values, " values."));
  }
  Json value = json();
  if (!value.view().is_object()) throw bad_request("Request body must be a JSON object");
  return value;
}

}  // namespace coppice::http
