#include "support/payload.hpp"

#include <algorithm>
#include <utility>

#include "support/encoding.hpp"

namespace coppice {
namespace {

uint64_t base64_size(uint64_t bytes) { return (bytes + 2) / 3 * 4; }

void move_onto(std::string& out, std::string& text) {
  if (out.empty()) {
    out.swap(text);
  } else {
    out += text;
  }
  text.clear();
}

}  // namespace

void Payload::append(const ContentPtr& content, uint64_t offset, uint64_t length) {
  add({.content = content, .offset = offset, .length = length});
}

void Payload::append_base64(const ContentPtr& content) {
  add({.content = content, .length = content->size(), .base64 = true});
}

void Payload::add(Piece piece) {
  if (piece.length == 0) return;
  piece.text_before = std::exchange(tail_, {});
  pieces_size_ += piece.text_before.size() + (piece.base64 ? base64_size(piece.length) : piece.length);
  pieces_.push_back(std::move(piece));
}

bool Payload::read(std::string& out, size_t wanted) {
  const size_t start = out.size();
  while (!pieces_.empty() && out.size() - start < wanted) {
    Piece& piece = pieces_.front();
    const size_t before = out.size();
    // Base64 is cut only between groups of three bytes.
    const size_t length = std::min<uint64_t>(piece.length, (wanted - (before - start)) / 3 * 3 + 3);
    move_onto(out, piece.text_before);
    if (piece.base64) {
      std::string bytes;
      piece.content->read(piece.offset, length, bytes);
      coppice::append_base64(out, bytes);
    } else {
      piece.content->read(piece.offset, length, out);
    }
    pieces_size_ -= out.size() - before;
    piece.offset += length;
    piece.length -= length;
    if (piece.length == 0) pieces_.pop_front();
  }
  if (pieces_.empty()) move_onto(out, tail_);
  return out.size() > start;
}

std::string Payload::read_all() {
  std::string bytes;
  while (read(bytes, size())) {
  }
  return bytes;
}

}  // namespace coppice
