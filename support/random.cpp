#include "support/random.hpp"

#include <openssl/rand.h>

#include "support/encoding.hpp"
#include "support/error.hpp"

namespace coppice {

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes_ex(nullptr, reinterpret_cast<unsigned char*>(bytes.data()), count, 0) != 1) {
    throw Error("unknown_error", "The system has no source of random numbers.");
  }
  return bytes;
}

std::string random_uuid() {
  // A call to OpenSSL costs as much for one id as for sixty-four, and bulk writes need one a document.
  constexpr size_t uuid_bytes = 16;
  thread_local std::string stock;
  if (stock.empty()) stock = random_bytes(64 * uuid_bytes);
  std::string uuid = to_hex(std::string_view(stock).substr(stock.size() - uuid_bytes));
  stock.resize(stock.size() - uuid_bytes);
  return uuid;
}

}  // namespace coppice
