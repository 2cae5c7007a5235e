#include "http/response.hpp"

#include <algorithm>

namespace coppice::http {
namespace {

bool is_token(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](char character) {
    return character > ' ' && character < 0x7F && character != ':';
  });
}

bool frames_the_body(std::string_view name) {
  return equals_ignoring_case(name, "Content-Length") || equals_ignoring_case(name, "Transfer-Encoding") ||
         equals_ignoring_case(name, "Connection");
}

void append_header_value(std::string& out, std::string_view value) {
  const auto start = static_cast<std::ptrdiff_t>(out.size());
  out += value;
  std::replace_if(
      out.begin() + start, out.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
}

}  // namespace

Response Response::json(Status status, std::initializer_list<JsonField> fields) {
  return json(status, json_object(fields));
}

Response Response::json(Status status, Payload text) {
  Response response(status);
  response.is_json_ = true;
  response.body_ = std::move(text);
  response.body_.text() += '\n';
  return response;
}

Response Response::json_stream(Status status, std::unique_ptr<BodyStream> stream) {
  Response response(status);
  response.is_json_ = true;
  response.stream_ = std::move(stream);
  return response;
}

Response Response::ok(Status status) { return json(status, std::string(R"({"ok":true})")); }

Response Response::error(Status status, const Error& error) {
  Response response = json(status, {{"error", error.name()}, {"reason", error.reason()}});
  if (status == Status::service_unavailable || status == Status::too_many_requests) {
    response.add_header("Retry-After", "1");
  }
  return response;
}

Response Response::not_modified(std::string_view etag) {
  return Response(Status::not_modified).with_etag(etag);
}

Response Response::bytes(Status status, std::string_view content_type, Payload body) {
  Response response(status);
  response.add_header("Content-Type", content_type);
  response.body_ = std::move(body);
  return response;
}

Response Response::stream(Status status, std::string_view content_type, std::unique_ptr<BodyStream> stream) {
  Response response(status);
  response.add_header("Content-Type", content_type);
  response.stream_ = std::move(stream);
  return response;
}

Response Response::on_pool(Handler handler) { return {Kind::on_pool, std::move(handler)}; }

Response Response::deferred() { return {Kind::deferred, nullptr}; }

Response Response::after(std::chrono::milliseconds delay, Handler handler) {
  Response response(Kind::delayed, std::move(handler));
  response.delay_ = delay;
  return response;
}

Response Response::upload(std::unique_ptr<BodySink> sink) {
  Response response(Kind::upload, nullptr);
  response.sink_ = std::move(sink);
  return response;
}

void Response::add_header(std::string_view name, std::string_view value) {
  if (!is_token(name) || frames_the_body(name)) return;
  headers_.reserve(headers_.size() + name.size() + value.size() + 4);
  headers_.append(name).append(": ");
  append_header_value(headers_, value);
  headers_ += "\r\n";
}

void Response::set_etag(std::string_view etag) {
  headers_.reserve(headers_.size() + etag.size() + 10);
  headers_ += "ETag: \"";
  append_header_value(headers_, etag);
  headers_ += "\"\r\n";
}

bool Response::has_header(std::string_view name) const {
  for (std::string_view rest = headers_; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1)) {
    const bool fits = rest.size() > name.size() && rest[name.size()] == ':';
    if (fits && equals_ignoring_case(rest.substr(0, name.size()), name)) return true;
  }
  return false;
}

}  // namespace coppice::http
