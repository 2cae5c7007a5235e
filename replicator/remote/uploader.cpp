#include "replicator/remote/uploader.hpp"

#include "engine/content_hash.hpp"
#include "replicator/protocol/cargo.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

// Smaller requests would be mostly headers.
constexpr uint64_t shortest_request_bytes = uint64_t{8} << 10;

Parcel with_hashes(Parcel parcel) {
  for (Attachment& attachment : parcel.document.attachments) {
    if (!attachment.content) continue;
    attachment.length = attachment.content->size();
    if (attachment.blob.empty()) attachment.blob = digest(DigestKind::sha256, *attachment.content);
  }
  return parcel;
}

Payload cargo_range(const Parcel& parcel, uint64_t begin, uint64_t end) {
  Payload body;
  uint64_t start = 0;
  for (const size_t index : parcel.cargo->attachments) {
    const ContentPtr& content = parcel.document.attachments[index].content;
    const uint64_t from = std::max(begin, start);
    const uint64_t to = std::min(end, start + content->size());
    if (from < to) body.append(content, from - start, to - from);
    start += content->size();
  }
  return body;
}

Task<> sleep(EventLoop& loop, Milliseconds delay) {
  Wakeup elapsed(loop);
  Timer timer(loop, [&elapsed] { elapsed.set(); });
  timer.start(delay);
  co_await elapsed.wait();
}

}  // namespace

struct Uploader::Upload {
  Parcel parcel;
  /// The same with claims in place of content.
  StoreParcels offer;
  std::pair<std::string, RevId> revision;
  Resumption resumption;
  /// What ended the last request, and the bytes of cargo in that.
  std::optional<Failure> cut;
  uint64_t request_bytes = 0;
};

Task<Stored> Uploader::store(const StoreParcels& store) {
  const auto hash = [&store] { return with_hashes(store.parcels.front()); };
  Upload upload;
  upload.parcel = co_await client_.connection().loop().offload(hash);
  upload.offer = {.parcels = {as_offer(upload.parcel)}, .source_epoch = store.source_epoch};
  upload.revision = {upload.parcel.document.id, upload.parcel.document.rev()};
  try {
    Stored stored = co_await run(upload);
    interrupted_.erase(upload.revision);
    co_return std::move(stored);
  } catch (const Failure& failure) {
    if (failure.kind != FailureKind::transient) interrupted_.erase(upload.revision);
    throw upload.resumption.given_back(failure);
  }
}

Task<Stored> Uploader::run(Upload& upload) {
  for (;;) {
    std::optional<Stored> outcome;
    if (const auto interrupted = interrupted_.find(upload.revision); interrupted != interrupted_.end()) {
      outcome = co_await resume(upload, interrupted->second);
    } else if (!upload.parcel.cargo) {
      outcome = co_await offer(upload);
    }
    if (outcome) co_return std::move(*outcome);
    interrupted_[upload.revision] = upload.parcel.cargo->offset;
    try {
      outcome = co_await send(upload);
      interrupted_.erase(upload.revision);
    } catch (const Failure& failure) {
      if (!is_broken_connection(failure)) throw;
      upload.cut = failure;
    }
    if (outcome) co_return std::move(*outcome);
  }
}

Task<std::optional<Stored>> Uploader::offer(Upload& upload) {
  Stored answer;
  for (unsigned cuts = 0;; ++cuts) {
    try {
      answer = co_await client_.store(upload.offer);
      break;
    } catch (const Failure& failure) {
      if (!failure.cut_after || cuts == limits::free_cuts) throw;
    }
  }
  if (answer.lacking.empty()) co_return std::move(answer);
  if (!fits(answer.lacking.front().cargo, upload.parcel))
    throw client_.connection().nonsense("it asks for content that it was not offered");
  upload.parcel.cargo = answer.lacking.front().cargo;
  if (is_loaded(upload.parcel)) co_return std::nullopt;
  co_return std::move(answer);
}

// The offer can overtake the last bytes of the connection that broke, and they would be sent twice.
Task<std::optional<Stored>> Uploader::resume(Upload& upload, uint64_t sent_from) {
  std::optional<Stored> outcome = co_await offer(upload);
  const std::optional<Cargo>& cargo = upload.parcel.cargo;
  const bool is_in_pieces = upload.request_bytes > 0 && upload.request_bytes >= request_bytes_.limit();
  for (unsigned waits = 0; !outcome && waits < (is_in_pieces ? 1 : limits::settling_waits); ++waits) {
    const uint64_t before = cargo->offset;
    if (before > sent_from && !cargo->is_arriving) break;
    co_await sleep(client_.connection().loop(), limits::settling_wait);
    outcome = co_await offer(upload);
    if (before > sent_from && cargo->offset == before) break;
  }
  if (outcome) co_return std::move(outcome);

  const std::optional<Failure> cut = std::exchange(upload.cut, std::nullopt);
  if (cargo->offset > sent_from) {
    upload.resumption.advanced();
  } else if (cut && cut->cut_after >= limits::telling_cut_bytes &&
             upload.request_bytes > shortest_request_bytes) {
    request_bytes_.shrink(std::min(upload.request_bytes, *cut->cut_after));
    co_return std::nullopt;
  }
  if (cut && !upload.resumption.goes_on(*cut)) throw Failure(*cut);
  co_return std::nullopt;
}

Task<std::optional<Stored>> Uploader::send(Upload& upload) {
  const Parcel& parcel = upload.parcel;
  const uint64_t length = cargo_bytes(parcel);
  const uint64_t offset = parcel.cargo->offset;
  upload.request_bytes = std::min(length - offset, std::max(request_bytes_.limit(), shortest_request_bytes));
  const uint64_t end = offset + upload.request_bytes;
  Call call{.method = "POST",
            .path = concat("/_stream?transfer=", transfer_id(parcel), "&length=", length, "&offset=", offset),
            .body = cargo_range(parcel, offset, end),
            .content_type = std::string(upload_media_type),
            .accept = "*/*",
            .is_sent_once = true};
  if (end < length) {
    co_await client_.exchange(call);
    upload.parcel.cargo->offset = end;
    upload.resumption.advanced();
    request_bytes_.grow();
    co_return std::nullopt;
  }
  StoreParcels closing = upload.offer;
  closing.parcels.front().cargo = parcel.cargo;
  const auto write = [&] { call.body.text() += client_.store_call(closing).body.text(); };
  co_await client_.connection().loop().offload(write);
  Stored stored = co_await client_.send(call, closing);
  request_bytes_.grow();
  co_return std::move(stored);
}

}  // namespace coppice::replication
