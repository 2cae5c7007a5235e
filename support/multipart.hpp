#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "support/payload.hpp"

// MIME multipart bodies (RFC 2046).
namespace coppice {

/// Whether a Content-Type names `type`, such as "multipart/related", whatever its case and parameters.
bool has_media_type(std::string_view content_type, std::string_view type);

/// A parameter of a header's value, unquoted: "b" for `text/plain; a="b"` and "a".
std::optional<std::string> header_parameter(std::string_view header_value, std::string_view name);

/// The header lines of one part, in text that someone else owns.
class PartHeaders {
 public:
  explicit PartHeaders(std::string_view lines) : lines_(lines) {}

  /// Empty if there is none.
  std::string_view operator[](std::string_view name) const;

 private:
  std::string_view lines_;
};

/// Splits a body that arrives in pieces of any size, in constant memory. Bad input throws Error
/// "bad_request".
class MultipartParser {
 public:
  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void begin_part(const PartHeaders& headers) = 0;
    virtual void part_data(std::string_view bytes) = 0;
    virtual void end_part() = 0;
  };

  /// `content_type` gives the boundary. `handler` must outlive the parser.
  MultipartParser(std::string_view content_type, Handler& handler);

  void feed(std::string_view bytes);
  /// Throws if the closing boundary has not come.
  void finish() const;

 private:
  enum class State { preamble, boundary_line, headers, body, epilogue };

  void read_to_delimiter(std::string_view& bytes);
  void read_boundary_line(std::string_view& bytes);
  void read_headers(std::string_view& bytes);
  void pass_on(std::string_view bytes);

  Handler* handler_;
  std::string delimiter_;
  State state_ = State::preamble;
  /// Header lines so far, or else what may turn out to be the start of a delimiter.
  std::string held_;
};

/// Writes the framing of a body. The caller appends each part's content to the same payload.
class MultipartWriter {
 public:
  using Header = std::pair<std::string_view, std::string_view>;

  /// With a random boundary.
  explicit MultipartWriter(Payload& out);

  /// Such as `multipart/mixed; boundary="…"`, for "mixed".
  std::string content_type(std::string_view subtype) const;
  /// Control characters in a header's value are written as spaces.
  void begin_part(std::initializer_list<Header> headers);
  void finish();

 private:
  void write_delimiter();

  Payload* out_;
  std::string boundary_;
  bool started_ = false;
};

}  // namespace coppice
