#include "replicator/stream/upload_receiver.hpp"

#include "database/folder.hpp"
#include "replicator/local/claims.hpp"
#include "replicator/stream/responder.hpp"
#include "support/json_writer.hpp"
#include "support/log.hpp"

namespace coppice::replication {
namespace {

uint64_t checked_length(uint64_t length, uint64_t offset) {
  if (length > limits::spooled_reply_bytes) throw Error("too_large", "The upload is too large.");
  if (offset > length) throw bad_request("An upload's `offset` is past its `length`.");
  return length;
}

}  // namespace

UploadReceiver::UploadReceiver(Database database, std::string_view transfer, uint64_t length, uint64_t offset)
    : database_(std::move(database)),
      length_(checked_length(length, offset)),
      cargo_(&database_.folder().engine(), database_.folder().engine().spool_folder(),
             upload_name(database_, transfer, length), length, offset),
      request_(database_.folder().engine().spool_folder()) {}

void UploadReceiver::write(std::string_view bytes) {
  is_open_ = false;
  const size_t count = std::min<uint64_t>(bytes.size(), length_ - cargo_.size());
  cargo_.append(bytes.substr(0, count));
  if (request_.size() + bytes.size() - count > limits::message_bytes)
    throw Error("too_large", "The stream after an upload is too large.");
  request_.append(bytes.substr(count));
  is_open_ = true;
}

std::string UploadReceiver::finish() {
  is_open_ = false;
  std::string reply;
  if (request_.size() > 0) {
    Responder(database_, request_.finish()->read_all(), [this] { return cargo_.finish(); }).next(reply);
    return reply;
  }
  cargo_.keep();
  StreamWriter writer([&](std::string_view bytes) { reply += bytes; });
  writer.write(json_object({{"ok", true}}));
  writer.finish();
  return reply;
}

void UploadReceiver::cut_off(std::string_view last) noexcept try {
  if (!is_open_) return;
  write(last);
  cargo_.keep();
} catch (...) {
  write_log(LogLevel::warning, "An upload that broke off could not be kept: " + current_error().reason());
}

}  // namespace coppice::replication
