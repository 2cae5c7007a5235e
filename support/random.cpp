#include "support/random.hpp"

#include <sys/random.h>

#include <algorithm>

#include "support/encoding.hpp"
#include "support/error.hpp"

namespace coppice {
namespace {

/// The most that getentropy gives at once.
constexpr size_t max_entropy_bytes = 256;

}  // namespace

std::string random_bytes(size_t count) {
  // OpenSSL's generator would cost every process a megabyte, and milliseconds to start.
  std::string bytes(count, '\0');
  for (size_t at = 0; at < count; at += max_entropy_bytes) {
    if (getentropy(bytes.data() + at, std::min(max_entropy_bytes, count - at)) != 0) {
      throw Error("unknown_error", "The system has no source of random numbers.");
    }
  }
  return bytes;
}

std::string random_uuid() {
  // One system call serves several ids, since bulk writes need one a document.
  constexpr size_t uuid_bytes = 16;
  thread_local std::string stock;
  if (stock.empty()) stock = random_bytes(max_entropy_bytes);
  std::string uuid = to_hex(std::string_view(stock).substr(stock.size() - uuid_bytes));
  stock.resize(stock.size() - uuid_bytes);
  return uuid;
}

}  // namespace coppice
