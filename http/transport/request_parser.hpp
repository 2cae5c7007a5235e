#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "http/request.hpp"
#include "support/function_ref.hpp"

namespace coppice::http {

/// Reads one connection's requests. Each call cuts what it used off `input`; pass the rest again with more
/// after it. Malformed input throws an Error, after which the connection is of no more use.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  /// Begins the next request. False until its whole head is there.
  bool read_head(std::string_view& input, Request& request);
  /// Passes on as much of the body as there is, without its chunk framing.
  void read_body(std::string_view& input, FunctionRef<void(std::string_view)> output);

  // About the request whose head was read last.
  bool is_done() const;
  bool keeps_alive() const;
  bool understands_chunks() const;
  /// Nothing for a chunked body.
  std::optional<uint64_t> body_length() const;

 private:
  class Message;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::http
