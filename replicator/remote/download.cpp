#include "replicator/remote/download.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "engine/content_hash.hpp"
#include "engine/partial_content.hpp"
#include "replicator/protocol/cargo.hpp"
#include "replicator/remote/resumption.hpp"
#include "support/encoding.hpp"
#include "support/percent.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

Engine* keeper_of(const Specification& specification) {
  const auto* local = std::get_if<LocalAddress>(&specification.target);
  Folder* const folder = local ? local->folder : specification.keeper;
  return folder ? &folder->engine() : nullptr;
}

/// CouchDB serves ranges only of what it stores plain, and then its digest is that of the plain bytes.
bool matches_hash(const Attachment& attachment) {
  if (!attachment.blob.empty()) return digest(DigestKind::sha256, *attachment.content) == attachment.blob;
  return attachment.digest == "md5-" + to_base64(digest(DigestKind::md5, *attachment.content));
}

class Download {
 public:
  Download(Connection& connection, const Specification& specification, Parcel parcel)
      : connection_(connection),
        loop_(connection.loop()),
        specification_(specification),
        parcel_(std::move(parcel)),
        length_(cargo_bytes(parcel_)) {}

  Task<std::optional<Parcel>> run() {
    if (length_ > limits::spooled_reply_bytes) co_return std::nullopt;
    const auto begin = [this] { this->begin(); };
    co_await loop_.offload(begin);
    for (bool is_served = true; is_served && received_ < length_;) {
      std::optional<Failure> failure;
      try {
        is_served = co_await receive();
      } catch (const Failure& broken) {
        failure = broken;
      }
      if (!failure || resumption_.goes_on(*failure)) continue;
      const auto keep = [this] { partial_->keep(); };
      co_await loop_.offload(keep);
      throw resumption_.given_back(*failure);
    }
    const auto finish = [this] { return this->finish(); };
    co_return co_await loop_.offload(finish);
  }

 private:
  void begin() {
    const RemoteAddress& address = connection_.address();
    const PartialName name = PartialName::of(
        concat(address.url, ' ', address.login ? address.login->name : ""), transfer_id(parcel_));
    Engine* const engine = keeper_of(specification_);
    if (engine) received_ = std::min(length_, PartialContent::find(*engine, name).bytes);
    partial_.emplace(engine, specification_.spool_folder, name, length_, received_);
  }

  /// Receives the rest of the attachment in which the transfer stands.
  Task<bool> receive() {
    const std::vector<size_t>& places = parcel_.cargo->attachments;
    const auto current = [&]() -> const Attachment& {
      return parcel_.document.attachments[places[finished_]];
    };
    for (; start_ + current().length <= received_; ++finished_) start_ += current().length;
    const uint64_t end = start_ + current().length;
    const Call call{.path = concat(document_path(parcel_.document.id), '/', percent_encode(current().name),
                                   "?rev=", percent_encode(parcel_.document.rev().str())),
                    .accept = "*/*",
                    .range_start = received_ - start_};
    const auto transfer = co_await connection_.start(call);
    const bool is_range =
        transfer->status() == 206 &&
        transfer->header("Content-Range").starts_with(concat("bytes ", call.range_start, '-'));
    if (!is_range && transfer->status() != 200) co_return co_await judge_refusal(*transfer);
    if (is_range) joined_.push_back(places[finished_]);

    for (uint64_t skip = is_range ? 0 : call.range_start;;) {
      const std::string bytes = co_await transfer->read();
      if (bytes.empty()) break;
      const size_t skipped = std::min<uint64_t>(skip, bytes.size());
      skip -= skipped;
      const std::string_view fresh = std::string_view(bytes).substr(skipped);
      if (fresh.size() > end - received_) co_return false;
      if (fresh.empty()) continue;
      const auto append = [&] { partial_->append(fresh); };
      co_await loop_.offload(append);
      received_ += fresh.size();
      resumption_.advanced();
    }
    co_return received_ == end;
  }

  Task<bool> judge_refusal(Transfer& transfer) {
    const Reply reply = co_await connection_.finish(transfer);
    const Failure failure = connection_.failure(reply);
    // A proxy may well refuse an odd name, and the document can still be asked for with its attachments.
    const bool is_passing = reply.status == 408 || reply.status == 429 || reply.status >= 500;
    if (is_passing || failure.kind == FailureKind::denied) throw Failure(failure);
    co_return false;
  }

  std::optional<Parcel> finish() {
    if (received_ < length_) {
      partial_->discard();
      return std::nullopt;
    }
    unload(parcel_, partial_->finish());
    joined_.erase(std::unique(joined_.begin(), joined_.end()), joined_.end());
    for (const size_t index : joined_) {
      if (!matches_hash(parcel_.document.attachments[index])) return std::nullopt;
    }
    return std::move(parcel_);
  }

  Connection& connection_;
  EventLoop& loop_;
  const Specification& specification_;
  Parcel parcel_;
  const uint64_t length_;
  std::optional<PartialContent> partial_;
  Resumption resumption_;

  uint64_t received_ = 0;
  /// How many of the cargo's attachments are whole, and their bytes.
  size_t finished_ = 0;
  uint64_t start_ = 0;
  /// The attachments that came partly by Range.
  std::vector<size_t> joined_;
};

}  // namespace

Task<bool> download_cargo(Connection& connection, const Specification& specification, Parcel& parcel) {
  Download download(connection, specification, parcel);
  std::optional<Parcel> loaded;
  try {
    loaded = co_await download.run();
  } catch (const Error& error) {
    // The pieces that were kept have been dropped, so the next attempt starts again.
    if (error.name() == "conflict") throw Failure{FailureKind::transient, error};
    throw;
  }
  if (loaded) parcel = std::move(*loaded);
  co_return loaded.has_value();
}

}  // namespace coppice::replication
