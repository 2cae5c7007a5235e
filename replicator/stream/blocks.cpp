#include "replicator/stream/blocks.hpp"

#include <zstd.h>

#include <memory>

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

// On documents with prose, level 2 saves a tenth over level 1. Level 3 takes half as long again to save a
// hundredth more.
constexpr int compression_level = 2;
constexpr size_t length_bytes = 4;

ZSTD_CCtx* compressor() {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, compression_level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  return context.get();
}

ZSTD_DCtx* decompressor() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context.get();
}

size_t read_length(std::string_view bytes) {
  size_t length = 0;
  for (size_t index = 0; index < length_bytes; ++index)
    length = length << 8 | static_cast<uint8_t>(bytes[index]);
  return length;
}

Error damaged(std::string_view why) { return bad_request(concat("The stream is damaged: ", why)); }
Error oversized() { return {"too_large", "The stream is too large once inflated."}; }

void inflate(std::string_view frame, std::string& plain, uint64_t max_bytes) {
  const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN)
    throw damaged("a block has no size");
  if (size > max_bytes) throw oversized();
  plain.resize(size);
  const size_t written = ZSTD_decompressDCtx(decompressor(), plain.data(), size, frame.data(), frame.size());
  if (written != size) throw damaged(ZSTD_getErrorName(written));
}

}  // namespace

void append_block(std::string& out, std::string_view plain) {
  const size_t start = out.size();
  const size_t room = plain.empty() ? 0 : ZSTD_compressBound(plain.size());
  out.resize(start + length_bytes + room);
  if (plain.empty()) return;
  const size_t length =
      ZSTD_compress2(compressor(), &out[start + length_bytes], room, plain.data(), plain.size());
  if (ZSTD_isError(length)) throw Error("unknown_error", ZSTD_getErrorName(length));
  for (size_t index = 0; index < length_bytes; ++index) {
    out[start + index] = static_cast<char>(length >> (8 * (length_bytes - 1 - index)));
  }
  out.resize(start + length_bytes + length);
}

void BlockReader::feed(std::string_view bytes) {
  buffer_.erase(0, read_);
  read_ = 0;
  buffer_ += bytes;
}

bool BlockReader::next(std::string& plain, uint64_t max_bytes) {
  for (;;) {
    const std::string_view rest = std::string_view(buffer_).substr(read_);
    if (rest.empty()) {
      std::string().swap(buffer_);
      read_ = 0;
    }
    if (rest.size() < length_bytes) return false;
    if (!past_signature_) {
      if (!rest.starts_with(stream_signature))
        throw bad_request("This is not a Coppice stream of version 1.");
      past_signature_ = true;
      read_ += stream_signature.size();
      continue;
    }
    const size_t length = read_length(rest);
    if (length > ZSTD_compressBound(max_bytes)) throw oversized();
    if (rest.size() < length_bytes + length) return false;
    read_ += length_bytes + length;
    if (length == 0) continue;
    inflate(rest.substr(length_bytes, length), plain, max_bytes);
    return true;
  }
}

}  // namespace coppice::replication
