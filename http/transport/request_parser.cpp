#include "http/transport/request_parser.hpp"

#include <boost/beast/http/basic_parser.hpp>

#include "http/transport/limits.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;

std::string_view view(beast::string_view text) { return {text.data(), text.size()}; }

Method method_named(std::string_view name) {
  auto method = Method::copy;
  while (method != Method::other && method_name(method) != name) {
    method = static_cast<Method>(static_cast<int>(method) + 1);
  }
  return method;
}

Error target_too_long() {
  return {"request_uri_too_long", concat("The URL is longer than ", max_target_bytes, " bytes.")};
}

Error too_many_headers() { return {"headers_too_large", "The request's headers are too many or too long."}; }

Error malformed(const error_code& failure) {
  return bad_request("Malformed HTTP request: " + failure.message());
}

}  // namespace

/// Beast's parser serves for one message. The fields that it finds point into Request::head_.
class RequestParser::Message final : public beast::http::basic_parser<true> {
 public:
  explicit Message(Request& request) : request_(request) {
    header_limit(max_head_bytes);
    body_limit(boost::none);
  }

  int version = 11;
  std::string_view target;
  std::optional<FunctionRef<void(std::string_view)>> output;

 private:
  void on_request_impl(beast::http::verb /*verb*/, beast::string_view method,
                       beast::string_view request_target, int request_version,
                       error_code& /*failure*/) override {
    request_.method_text_ = view(method);
    request_.method_ = method_named(view(method));
    target = view(request_target);
    version = request_version;
  }

  void on_field_impl(beast::http::field /*field*/, beast::string_view name, beast::string_view value,
                     error_code& failure) override {
    const bool is_trailer = is_header_done();
    if (is_trailer) return;
    // Beast unfolds a value of several lines into a buffer of its own. RFC 9112 lets a server refuse those.
    const std::string& head = request_.head_;
    const std::less<const char*> before;
    if (!value.empty() &&
        (before(value.data(), head.data()) || before(head.data() + head.size(), value.data()))) {
      failure = beast::http::error::bad_obs_fold;
      return;
    }
    if (request_.headers_.size() == max_header_count) throw too_many_headers();
    request_.headers_.push_back({view(name), view(value)});
  }

  size_t on_body_impl(beast::string_view body, error_code& /*failure*/) override {
    (*output)(view(body));
    return body.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remain*/, beast::string_view body, error_code& failure) override {
    return on_body_impl(body, failure);
  }

  void on_response_impl(int, beast::string_view, int, error_code&) override {}
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, beast::string_view, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  Request& request_;
};

struct RequestParser::State {
  std::optional<Message> message;
  /// How much of an unfinished head has been searched for its end.
  size_t searched = 0;

  /// The size of the head that starts `input`, or 0 if it has not ended yet.
  size_t find_head(std::string_view input) {
    for (size_t at = input.find('\n', searched); at < max_head_bytes; at = input.find('\n', at + 1)) {
      // Bare line feeds end a head too, so that the parser gets to refuse them.
      const std::string_view before = input.substr(0, at);
      if (!before.ends_with("\n\r") && !before.ends_with('\n')) continue;
      searched = 0;
      return at + 1;
    }
    if (input.size() >= max_head_bytes)
      throw input.find('\n') > max_target_bytes ? target_too_long() : too_many_headers();
    if (input[0] < 'A' || input[0] > 'z') throw bad_request("This is not an HTTP request.");
    searched = input.size();
    return 0;
  }
};

RequestParser::RequestParser() : state_(std::make_unique<State>()) {}
RequestParser::~RequestParser() = default;

bool RequestParser::read_head(std::string_view& input, Request& request) {
  // Some clients end a body with a line break that they do not count.
  input.remove_prefix(std::min(input.size(), input.find_first_not_of("\r\n")));
  const size_t size = input.empty() ? 0 : state_->find_head(input);
  if (size == 0) return false;
  request.head_.assign(input.substr(0, size));
  input.remove_prefix(size);

  Message& message = state_->message.emplace(request);
  error_code failure;
  message.put(boost::asio::const_buffer(request.head_.data(), size), failure);
  if (failure) throw malformed(failure);
  if (message.target.size() > max_target_bytes) throw target_too_long();
  // Beast would take such a request to have no body, and its body for the next request.
  const auto coding = request.header("Transfer-Encoding");
  if (coding && !equals_ignoring_case(*coding, "chunked"))
    throw bad_request("Transfer-Encoding must be chunked.");
  request.set_target(message.target);

  if (const auto name = request.header("X-HTTP-Method-Override"); name && request.method_ == Method::post) {
    const Method method = method_named(*name);
    // The client awaits a body, which HEAD would leave out.
    if (method != Method::other && method != Method::head) {
      request.method_ = method;
      request.method_text_ = *name;
    }
  }
  return true;
}

void RequestParser::read_body(std::string_view& input, FunctionRef<void(std::string_view)> output) {
  Message& message = *state_->message;
  message.output = output;
  while (!input.empty() && !message.is_done()) {
    error_code failure;
    input.remove_prefix(message.put(boost::asio::const_buffer(input.data(), input.size()), failure));
    if (failure == beast::http::error::need_more) {
      if (input.size() > max_head_bytes) throw bad_request("A chunk's header or trailer is too long.");
      return;
    }
    if (failure) throw malformed(failure);
  }
}

bool RequestParser::is_done() const { return state_->message->is_done(); }
bool RequestParser::keeps_alive() const { return state_->message->keep_alive(); }
bool RequestParser::understands_chunks() const { return state_->message->version >= 11; }

std::optional<uint64_t> RequestParser::body_length() const {
  if (state_->message->chunked()) return std::nullopt;
  return state_->message->content_length().value_or(0);
}

}  // namespace coppice::http
