#include "replicator/stream/blocks.hpp"

#include <zstd.h>

#include <memory>

#include "support/borrowed.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

// On documents with prose, level 2 saves a tenth over level 1. Level 3 takes half as long again to save a
// hundredth more.
constexpr int compression_level = 2;
constexpr size_t length_bytes = 4;
// A shorter part does not pay for a code of its own.
constexpr size_t shortest_coded_part = 1024;

struct Compressor {
  Compressor() {
    if (!context) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, compression_level);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  }

  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

/// `output` has room for the worst case, so each call takes all of its input.
size_t compress(std::span<const std::string_view> parts, size_t plain_bytes, ZSTD_outBuffer output) {
  const Borrowed<Compressor> compressor;
  ZSTD_CCtx* const context = compressor->context.get();
  ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
  ZSTD_CCtx_setPledgedSrcSize(context, plain_bytes);
  for (const std::string_view& part : parts) {
    ZSTD_inBuffer input{part.data(), part.size(), 0};
    const ZSTD_EndDirective then = &part == &parts.back()              ? ZSTD_e_end
                                   : part.size() < shortest_coded_part ? ZSTD_e_continue
                                                                       : ZSTD_e_flush;
    const size_t unwritten = ZSTD_compressStream2(context, &output, &input, then);
    if (ZSTD_isError(unwritten) || input.pos < input.size || (then == ZSTD_e_end && unwritten > 0))
      throw Error("unknown_error", concat("A block could not be compressed: ", ZSTD_getErrorName(unwritten)));
  }
  return output.pos;
}

struct Decompressor {
  Decompressor() {
    if (!context) throw std::bad_alloc();
  }

  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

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
  const Borrowed<Decompressor> decompressor;
  const size_t written =
      ZSTD_decompressDCtx(decompressor->context.get(), plain.data(), size, frame.data(), frame.size());
  if (written != size) throw damaged(ZSTD_getErrorName(written));
}

}  // namespace

void append_block(std::string& out, std::string_view plain) { append_block(out, std::span(&plain, 1)); }

void append_block(std::string& out, std::span<const std::string_view> parts) {
  const size_t start = out.size();
  size_t plain_bytes = 0;
  size_t room = 0;
  for (const std::string_view part : parts) {
    plain_bytes += part.size();
    room += ZSTD_compressBound(part.size());
  }
  out.resize(start + length_bytes + (plain_bytes == 0 ? 0 : room));
  if (plain_bytes == 0) return;
  const size_t length = compress(parts, plain_bytes, {&out[start + length_bytes], room, 0});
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
