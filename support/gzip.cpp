#include "support/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>

#include "support/error.hpp"

namespace coppice {
namespace {

// zlib's largest window, and the 16 that asks for a gzip header and trailer.
constexpr int gzip_window_bits = MAX_WBITS + 16;
constexpr int default_memory_level = 8;
constexpr size_t output_piece_size = 32 << 10;
// zlib counts its input in 32 bits.
constexpr size_t input_piece_size = 1 << 30;

/// Hands zlib the start of `bytes` once it has used what it had. False if nothing is left at all.
bool refill(z_stream& stream, std::string_view& bytes) {
  if (stream.avail_in == 0) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(std::min(bytes.size(), input_piece_size));
    bytes.remove_prefix(stream.avail_in);
  }
  return stream.avail_in > 0;
}

class OutputPiece {
 public:
  explicit OutputPiece(z_stream& stream) : stream_(stream) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer_.data());
    stream.avail_out = output_piece_size;
  }
  std::string_view written() const { return {buffer_.data(), output_piece_size - stream_.avail_out}; }

 private:
  const z_stream& stream_;
  std::array<char, output_piece_size> buffer_;
};

template <int (*End)(z_stream*)>
void destroy(z_stream* stream) {
  End(stream);
  delete stream;
}

}  // namespace

GzipInflater::GzipInflater(uint64_t max_output)
    : stream_(new z_stream{}, destroy<inflateEnd>), room_(max_output) {
  if (inflateInit2(stream_.get(), gzip_window_bits) != Z_OK) throw std::bad_alloc();
}

void GzipInflater::feed(std::string_view compressed, FunctionRef<void(std::string_view)> output) {
  z_stream& stream = *stream_;
  stream.avail_in = 0;
  for (bool has_more_output = false; refill(stream, compressed) || has_more_output;) {
    // RFC 1952 lets members follow one another.
    if (complete_) inflateReset(&stream);
    const OutputPiece piece(stream);
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw bad_request("The gzip data is damaged.");
    }
    complete_ = status == Z_STREAM_END;
    has_more_output = !complete_ && stream.avail_out == 0;

    const std::string_view plain = piece.written();
    if (plain.size() > room_) throw Error("too_large", "the request entity is too large");
    room_ -= plain.size();
    if (!plain.empty()) output(plain);
  }
}

void GzipInflater::finish() const {
  if (!complete_) throw bad_request("The gzip data is cut short.");
}

GzipDeflater::GzipDeflater() : stream_(new z_stream{}, destroy<deflateEnd>) {
  if (deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, gzip_window_bits, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

void GzipDeflater::write(std::string_view plain, std::string& out) {
  while (refill(*stream_, plain)) drain(Z_NO_FLUSH, out);
}

void GzipDeflater::flush(std::string& out) { drain(Z_SYNC_FLUSH, out); }

void GzipDeflater::finish(std::string& out) {
  drain(Z_FINISH, out);
  deflateReset(stream_.get());
}

void GzipDeflater::drain(int flush_mode, std::string& out) {
  for (int status = Z_OK; status != Z_STREAM_END;) {
    const OutputPiece piece(*stream_);
    status = deflate(stream_.get(), flush_mode);
    out += piece.written();
    if (stream_->avail_out > 0) return;
  }
}

std::string gzip(std::string_view plain) {
  std::string out;
  GzipDeflater deflater;
  deflater.write(plain, out);
  deflater.finish(out);
  return out;
}

std::string gunzip(std::string_view compressed, uint64_t max_output) {
  std::string out;
  GzipInflater inflater(max_output);
  inflater.feed(compressed, [&](std::string_view plain) { out += plain; });
  inflater.finish();
  return out;
}

std::string inflate_zlib(std::string_view compressed, size_t size) {
  std::string plain(size, '\0');
  uLongf written = size;
  const int result = uncompress(reinterpret_cast<Bytef*>(plain.data()), &written,
                                reinterpret_cast<const Bytef*>(compressed.data()), compressed.size());
  if (result != Z_OK || written != size) throw bad_request("The compressed bytes are damaged.");
  return plain;
}

}  // namespace coppice
