#include "http/transport/reply_encoder.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "http/transport/limits.hpp"
#include "http/version.hpp"
#include "support/dates.hpp"
#include "support/encoding.hpp"
#include "support/random.hpp"

namespace coppice::http {
namespace {

constexpr size_t max_request_id_size = 36;

/// The headers that change only with the second.
std::string_view server_and_date() {
  thread_local std::time_t made_at = 0;
  thread_local std::string lines;
  if (const std::time_t now = std::time(nullptr); now != made_at) {
    made_at = now;
    lines = concat("Server: CouchDB/", couchdb_version, " (Coppice/", coppice_version,
                   ")\r\nDate: ", http_date(now), "\r\n");
  }
  return lines;
}

bool is_usable_request_id(std::string_view id) {
  const auto is_plain = [](unsigned char character) {
    return std::isalnum(character) || character == '-' || character == '_';
  };
  return !id.empty() && id.size() <= max_request_id_size && std::all_of(id.begin(), id.end(), is_plain);
}

void append_request_id(std::string& out, const Request& request) {
  const std::string_view given = request.header("X-Couch-Request-ID").value_or("");
  if (is_usable_request_id(given)) return append_text(out, given);
  thread_local std::string counter = random_bytes(5);
  for (char& byte : counter) {
    if (++byte != 0) break;
  }
  append_hex(out, counter);
}

}  // namespace

ReplyEncoder::ReplyEncoder(const Request& request, Response& response, Framing open_ended,
                           std::string_view callback)
    : request_(request),
      response_(response),
      framing_(open_ended),
      has_body_(request.method() != Method::head && response.status() != Status::no_content &&
                response.status() != Status::not_modified),
      callback_(has_body_ && response.is_json_ ? callback : std::string_view()) {}

bool ReplyEncoder::is_quick() const {
  if (response_.stream_ || !response_.body_.is_text()) return false;
  return response_.body_.size() <= max_gzip_bytes_on_loop || !should_gzip();
}

bool ReplyEncoder::should_gzip() const {
  // Content inside JSON is an attachment, which is mostly compressed already.
  const bool worth_it =
      response_.stream_ || (response_.body_.is_text() && response_.body_.size() >= min_gzip_bytes);
  return response_.is_json_ && has_body_ && worth_it && request_.accepts_gzip() &&
         !response_.has_header("Content-Encoding");
}

void ReplyEncoder::make_piece() {
  if (response_.stream_ && response_.body_.size() == 0) {
    response_.body_ = {};
    last_pull_ = response_.stream_->pull(response_.body_);
    if (last_pull_->step == BodyStream::Next::Step::done) response_.stream_.reset();
  }
  const bool is_first = !std::exchange(started_, true);
  if (is_first) choose_framing();
  if (!has_body_) {
    response_.stream_.reset();
    done_ = true;
    return;
  }

  read_body();
  const bool drained = response_.body_.size() == 0;
  done_ = drained && !response_.stream_;
  const bool waits = drained && !done_ && last_pull_->step == BodyStream::Next::Step::wait;
  wait_ = waits ? last_pull_ : std::nullopt;
  if (!callback_.empty()) {
    if (done_ && piece_.ends_with('\n')) piece_.pop_back();
    if (is_first) piece_.insert(0, concat("/* CouchDB */", callback_, '('));
    if (done_) piece_ += ");\n";
  }
  if (gzip_)
    piece_ = gzip_->compress(piece_, done_ ? GzipPieces::Piece::last : GzipPieces::Piece::more_follow);
  if (is_first && done_) length_ = piece_.size();
}

/// A body that is gzipped or wrapped has a known length only if it is all text, and so is a single piece.
void ReplyEncoder::choose_framing() {
  if (should_gzip()) gzip_.emplace();
  if (response_.stream_ || (!callback_.empty() && !response_.body_.is_text())) return;
  framing_ = Framing::by_length;
  length_ = response_.body_.size();
}

void ReplyEncoder::read_body() {
  if (response_.body_.is_text()) {
    piece_ = std::exchange(response_.body_.text(), {});
    return;
  }
  piece_.clear();
  while (piece_.size() < piece_bytes && response_.body_.read(piece_, piece_bytes)) {
  }
}

void ReplyEncoder::write_head(std::string& out) const {
  const Status status = response_.status();
  out += "HTTP/1.1 ";
  append_text(out, static_cast<int>(status));
  out.append(" ").append(status_phrase(status)).append("\r\n").append(server_and_date());
  out += "X-Couch-Request-ID: ";
  append_request_id(out, request_);
  out.append("\r\n").append(response_.headers_);

  if (!response_.has_header("Cache-Control")) out += "Cache-Control: must-revalidate\r\n";
  if (response_.is_json_ && !response_.has_header("Content-Type"))
    out +=
        callback_.empty() ? "Content-Type: application/json\r\n" : "Content-Type: application/javascript\r\n";
  if (gzip_) out += "Content-Encoding: gzip\r\nVary: Accept-Encoding\r\n";
  if (status == Status::no_content || status == Status::not_modified) return;
  if (framing_ == Framing::chunked) out += "Transfer-Encoding: chunked\r\n";
  if (framing_ == Framing::by_length) {
    out += "Content-Length: ";
    append_text(out, length_);
    out += "\r\n";
  }
}

std::string ReplyEncoder::take_piece(std::string& out) {
  std::string piece = std::exchange(piece_, {});
  if (framing_ != Framing::chunked || !has_body_) return piece;
  if (!piece.empty()) {
    char digits[16];
    out.append(digits, std::to_chars(digits, digits + sizeof digits, piece.size(), 16).ptr).append("\r\n");
    piece += "\r\n";
  }
  if (done_) piece += "0\r\n\r\n";
  return piece;
}

}  // namespace coppice::http
