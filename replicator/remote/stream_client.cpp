#include "replicator/remote/stream_client.hpp"

#include <set>

#include "replicator/protocol/step.hpp"
#include "support/multipart.hpp"

namespace coppice::replication {
namespace {

/// A gap in a history that was sent whole would have us send it for ever.
bool were_cut(const std::vector<Revisions>& gaps, const StoreParcels& store) {
  std::set<std::pair<std::string_view, RevId>> cut;
  for (const Parcel& parcel : store.parcels) {
    if (parcel.omitted_ancestors > 0) cut.emplace(parcel.document.id, parcel.document.rev());
  }
  for (const Revisions& gap : gaps) {
    if (gap.revs.size() != 1 || !cut.contains({gap.id, gap.revs[0]})) return false;
  }
  return true;
}

}  // namespace

Call stream_call(const RequestMessage& message, std::span<const Parcel> parcels,
                 std::span<const Revisions> listed) {
  Call call{.method = "POST",
            .path = "/_stream",
            .content_type = std::string(stream_media_type),
            .accept = "*/*",
            .is_sent_once = !parcels.empty()};
  StreamWriter writer([&](std::string_view bytes) { call.body.text() += bytes; });
  writer.write(to_message(message));
  for (const Parcel& parcel : parcels) writer.write(parcel);
  for (const Revisions& revisions : listed) writer.write(revisions);
  writer.finish();
  return call;
}

std::unique_ptr<StreamReply> StreamClient::as_stream(const std::shared_ptr<Transfer>& transfer) const {
  if (transfer->status() != 200 || !has_media_type(transfer->header("Content-Type"), stream_media_type))
    return nullptr;
  return std::make_unique<StreamReply>(connection_, transfer, spool_folder_);
}

Task<std::unique_ptr<StreamReply>> StreamClient::start(const Call& call) {
  const auto transfer = co_await connection_.start(call);
  if (std::unique_ptr<StreamReply> stream = as_stream(transfer)) co_return std::move(stream);
  const Reply reply = co_await connection_.finish(*transfer);
  throw reply.is_success() ? connection_.nonsense("it is not a stream") : connection_.failure(reply);
}

Task<StreamReply::Section> StreamClient::exchange(const Call& call) {
  const auto reply = co_await start(call);
  StreamReply::Section section = co_await reply->next();
  co_await reply->finish();
  co_return std::move(section);
}

Task<Fetched> StreamClient::fetch(const Fetch& fetch) {
  const RequestMessage message{epoch_, Fetch()};
  const auto write = [&] { return stream_call(message, {}, fetch.changes); };
  const Call call = co_await connection_.loop().offload(write);
  StreamReply::Section section = co_await exchange(call);
  Fetched fetched{.parcels = std::move(section.parcels), .remaining = std::move(section.listed)};
  if (count_revisions(fetched.remaining) >= count_revisions(fetch.changes))
    throw connection_.nonsense("it gives none of the revisions");
  try {
    read_fetched(section.message, fetched);
  } catch (const Error& error) {
    throw connection_.nonsense(error.reason());
  }
  co_return std::move(fetched);
}

Task<Stored> StreamClient::store(const StoreParcels& store) {
  const auto write = [&] { return store_call(store); };
  const Call call = co_await connection_.loop().offload(write);
  co_return co_await send(call, store);
}

Call StreamClient::store_call(const StoreParcels& store) const {
  return stream_call({epoch_, StoreParcels{.source_epoch = store.source_epoch}}, store.parcels);
}

Task<Stored> StreamClient::send(const Call& call, const StoreParcels& store) {
  StreamReply::Section section = co_await exchange(call);
  Stored stored{.gaps = std::move(section.listed)};
  if (!stored.gaps.empty() && !were_cut(stored.gaps, store))
    throw connection_.nonsense("it asks for more history than there is");
  try {
    read_stored(section.message, stored);
  } catch (const Error& error) {
    throw connection_.nonsense(error.reason());
  }
  co_return std::move(stored);
}

}  // namespace coppice::replication
