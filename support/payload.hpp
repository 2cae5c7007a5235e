#pragma once

#include <list>
#include <string>

#include "support/content.hpp"

namespace coppice {

/// A message body of known size, made of text and of Content that is read only as the body is sent.
class Payload {
 public:
  Payload() = default;
  explicit Payload(std::string text) : tail_(std::move(text)) {}

  /// Append text here. The reference stays valid, but the string is emptied when Content is appended.
  std::string& text() { return tail_; }
  void append(const ContentPtr& content) { append(content, 0, content->size()); }
  void append(const ContentPtr& content, uint64_t offset, uint64_t length);
  void append_base64(const ContentPtr& content);

  /// The bytes that have not been read yet.
  uint64_t size() const { return pieces_size_ + tail_.size(); }
  /// Whether text() is the whole body, so that reading it touches no file.
  bool is_text() const { return pieces_.empty(); }

  /// Moves the next bytes onto `out`: about `wanted`, though text is never split. False once none are left.
  bool read(std::string& out, size_t wanted);
  std::string read_all();

 private:
  struct Piece {
    std::string text_before;
    ContentPtr content;
    uint64_t offset = 0;
    uint64_t length = 0;
    bool base64 = false;
  };
  void add(Piece piece);

  std::list<Piece> pieces_;
  uint64_t pieces_size_ = 0;
  std::string tail_;
};

}  // namespace coppice
