#include "http/transport/body_guard.hpp"

#include <algorithm>

#include "http/transport/limits.hpp"
#include "support/error.hpp"
#include "support/gzip.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

Error too_large() { return {"too_large", "the request entity is too large"}; }

}  // namespace

BodyGuard::BodyGuard(const Request& request, std::optional<uint64_t> length, uint64_t limit,
                     std::atomic<uint64_t>& memory_in_use)
    : limit_(limit), memory_in_use_(memory_in_use) {
  if (length > limit) throw too_large();
  const std::string_view encoding = request.header("Content-Encoding").value_or("identity");
  if (length == 0 || equals_ignoring_case(encoding, "identity")) return;
  if (!equals_ignoring_case(encoding, "gzip")) {
    throw Error("bad_content_type", concat(encoding, " is not a supported content encoding."));
  }
  inflater_ = std::make_unique<GzipInflater>(limit);
}

BodyGuard::~BodyGuard() {
  if (memory_charged_ > 0) memory_in_use_ -= memory_charged_;
}

void BodyGuard::count(size_t bytes) {
  received_ += bytes;
  if (received_ > limit_) throw too_large();
}

void BodyGuard::hold(std::string& body, std::string_view bytes) {
  if (body.size() + bytes.size() > small_body_bytes) {
    memory_charged_ += bytes.size();
    if ((memory_in_use_ += bytes.size()) > std::max(body_budget_bytes, limit_)) {
      throw Error("service_unavailable", "Too many large requests are in progress. Try again shortly.");
    }
  }
  body += bytes;
}

void BodyGuard::decode(std::string_view bytes, FunctionRef<void(std::string_view)> output) {
  if (!bytes.empty()) inflater_ ? inflater_->feed(bytes, output) : output(bytes);
}

void BodyGuard::finish_decoding() const {
  if (inflater_) inflater_->finish();
}

}  // namespace coppice::http
