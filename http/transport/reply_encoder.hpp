#pragma once

#include <optional>
#include <string>

#include "http/request.hpp"
#include "http/response.hpp"
#include "http/transport/gzip_pieces.hpp"

namespace coppice::http {

/// Turns a Response into HTTP/1.1, a piece at a time. It does no network I/O.
class ReplyEncoder {
 public:
  enum class Framing { by_length, chunked, until_close };

  /// Both must outlive the encoder. `open_ended` is how to frame a body whose length is not known. Unless
  /// `callback` is empty, JSON is sent as a call of that function.
  ReplyEncoder(const Request& request, Response& response, Framing open_ended, std::string_view callback);

  /// Whether make_piece may run on a loop.
  bool is_quick() const;
  /// Reads or pulls the next part of the body. It throws what the body's source throws.
  void make_piece();
  /// Why no more can be made for now, if that is so.
  const std::optional<BodyStream::Next>& wait() const { return wait_; }
  bool is_done() const { return done_; }

  // These need a first piece to have been made.
  Framing framing() const { return framing_; }
  /// The status line and headers, without the blank line.
  void write_head(std::string& out) const;
  /// Appends the piece's chunk header, if any, to `out`, and returns what follows it.
  std::string take_piece(std::string& out);

 private:
  bool should_gzip() const;
  void choose_framing();
  void read_body();

  const Request& request_;
  Response& response_;
  Framing framing_;
  bool started_ = false;
  bool done_ = false;
  bool has_body_;
  std::string_view callback_;
  uint64_t length_ = 0;
  std::optional<GzipPieces> gzip_;
  std::optional<BodyStream::Next> last_pull_;
  std::optional<BodyStream::Next> wait_;
  std::string piece_;
};

}  // namespace coppice::http
