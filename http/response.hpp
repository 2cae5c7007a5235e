#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "http/status.hpp"
#include "support/json_writer.hpp"
#include "support/payload.hpp"

namespace coppice::http {

class Context;
class Response;

/// Nothing is caught in a handler: a thrown Error becomes its status and an {"error", "reason"} body.
using Handler = std::function<Response(Context&)>;

/// A reply's body that is made as the client takes it. It is called, and destroyed, on the pool, by one
/// thread at a time. It is destroyed when it ends or the client goes, and the request's Context outlives it.
class BodyStream {
 public:
  /// Ends a wait. Any thread may call it at any time, even after the stream has gone. It is quick, and a call
  /// during a pull is not lost.
  using Waker = std::function<void()>;

  struct Next {
    enum class Step { more, wait, done };

    static Next more() { return {Step::more}; }
    static Next done() { return {Step::done}; }
    /// Sends what there is, then holds no thread until the Waker is called or `limit` has passed.
    static Next wait(std::optional<std::chrono::milliseconds> limit = {}) { return {Step::wait, limit}; }

    Step step;
    std::optional<std::chrono::milliseconds> limit;
  };

  virtual ~BodyStream() = default;

  /// Called once, before the first pull.
  virtual void start(Waker /*wake*/) {}
  /// Appends the next part to `out`, which is sent at once: aim at 64 to 256 kB. It may be nothing.
  /// The headers wait for the first pull, so an Error from that one is an ordinary error reply; a later
  /// one cuts the connection. A stream that is done at its first pull is sent with a Content-Length.
  virtual Next pull(Payload& out) = 0;
};

/// Takes a request's body as it arrives, inflated. It is called on the pool, by one thread at a time, and an
/// Error from either method is the reply. If the client goes, it is destroyed without `finish`.
class BodySink {
 public:
  virtual ~BodySink() = default;

  virtual void write(std::string_view bytes) = 0;
  virtual Response finish(Context& context) = 0;
  /// The client has gone, and `last` had not been written yet. It must not throw.
  virtual void cut_off(std::string_view /*last*/) {}
};

/// A reply, or word of how the reply will be made. The server adds the headers that every reply has, leaves
/// out the body for HEAD, and gzips JSON for a client that accepts it.
class Response {
 public:
  /// With no body.
  explicit Response(Status status = Status::ok) : status_(status) {}

  /// JSON gets a final newline, as in CouchDB.
  static Response json(Status status, std::initializer_list<JsonField> fields);
  static Response json(Status status, Json value) { return json(status, Payload(std::move(value).text())); }
  static Response json(Status status, std::string text) { return json(status, Payload(std::move(text))); }
  static Response json(Status status, Payload text);
  /// No newline is added to a stream.
  static Response json_stream(Status status, std::unique_ptr<BodyStream> stream);
  /// {"ok":true}
  static Response ok(Status status = Status::ok);
  static Response error(const Error& error) { return Response::error(status_for(error), error); }
  static Response error(Status status, const Error& error);
  static Response not_modified(std::string_view etag);

  /// Any other type, sent as it is.
  static Response bytes(Status status, std::string_view content_type, Payload body);
  static Response stream(Status status, std::string_view content_type, std::unique_ptr<BodyStream> stream);

  /// Runs `handler` on the pool instead, for a handler on the loop that finds that it has to wait.
  static Response on_pool(Handler handler);
  /// The reply comes through the Completion from Context::defer.
  static Response deferred();
  /// Runs `handler` on the loop after `delay`, holding no thread meanwhile.
  static Response after(std::chrono::milliseconds delay, Handler handler);
  /// From the handler of an upload route: the body goes to `sink`, which then gives the reply.
  static Response upload(std::unique_ptr<BodySink> sink);

  /// Replaces the server's own Content-Type, Cache-Control or the like. Control characters become spaces, and
  /// Content-Length, Transfer-Encoding and Connection are ignored, so users' text is safe here.
  void add_header(std::string_view name, std::string_view value);
  Response&& with_header(std::string_view name, std::string_view value) && {
    add_header(name, value);
    return std::move(*this);
  }
  /// Adds the quotes.
  void set_etag(std::string_view etag);
  Response&& with_etag(std::string_view etag) && {
    set_etag(etag);
    return std::move(*this);
  }

  Status status() const { return status_; }
  bool has_header(std::string_view name) const;

 private:
  friend class Dispatcher;
  friend class Exchange;
  friend class ReplyEncoder;

  enum class Kind : uint8_t { reply, on_pool, deferred, delayed, read_body, upload };

  Response(Kind kind, Handler next) : status_(Status::ok), kind_(kind), next_(std::move(next)) {}

  Status status_;
  Kind kind_ = Kind::reply;
  bool is_json_ = false;
  /// Whole lines.
  std::string headers_;
  Payload body_;
  std::unique_ptr<BodyStream> stream_;
  std::unique_ptr<BodySink> sink_;
  Handler next_;
  std::chrono::milliseconds delay_{};
};

}  // namespace coppice::http
