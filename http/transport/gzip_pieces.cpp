#include "http/transport/gzip_pieces.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "support/borrowed.hpp"

namespace coppice::http {
namespace {

/// RFC 1952: deflate, no name, no time, from Unix.
constexpr std::string_view gzip_header("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10);
/// zlib counts in 32 bits.
constexpr size_t max_step_bytes = size_t{1} << 30;
/// deflateBound does not count the empty block that a flush adds.
constexpr size_t flush_bytes = 16;

struct RawDeflater {
  z_stream stream{};

  RawDeflater() {
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  ~RawDeflater() { deflateEnd(&stream); }
};

/// A sync flush ends on a byte boundary without a final block, so another deflater's blocks may follow.
void append_blocks(std::string& out, std::string_view plain, int flush) {
  const Borrowed<RawDeflater> deflater;
  z_stream& stream = deflater->stream;
  deflateReset(&stream);
  const size_t start = out.size();
  out.resize(start + deflateBound(&stream, plain.size()) + flush_bytes);
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data() + start);
  stream.avail_out = static_cast<uInt>(out.size() - start);
  deflate(&stream, flush);
  out.resize(out.size() - stream.avail_out);
}

void append_little_endian(std::string& out, uint32_t value) {
  for (int shift = 0; shift < 32; shift += 8) out += static_cast<char>(value >> shift);
}

}  // namespace

std::string GzipPieces::compress(std::string_view plain, Piece piece) {
  std::string out;
  if (!std::exchange(started_, true)) out = gzip_header;
  if (!plain.empty()) {
    checksum_ =
        static_cast<uint32_t>(crc32_z(checksum_, reinterpret_cast<const Bytef*>(plain.data()), plain.size()));
    size_ += static_cast<uint32_t>(plain.size());
  }
  for (; plain.size() > max_step_bytes; plain.remove_prefix(max_step_bytes)) {
    append_blocks(out, plain.substr(0, max_step_bytes), Z_SYNC_FLUSH);
  }
  if (piece == Piece::last) {
    append_blocks(out, plain, Z_FINISH);
    append_little_endian(out, checksum_);
    append_little_endian(out, size_);
  } else if (!plain.empty()) {
    append_blocks(out, plain, Z_SYNC_FLUSH);
  }
  return out;
}

}  // namespace coppice::http
