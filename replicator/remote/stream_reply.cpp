#include "replicator/remote/stream_reply.hpp"

#include "replicator/stream/messages.hpp"

namespace coppice::replication {
namespace {

// A page aims at a megabyte, and overshoots only by documents far larger than those before them.
constexpr uint64_t most_section_bytes = 4 * limits::message_bytes;
// Records, and the revisions and attachments in them, each take far more memory than bytes.
constexpr size_t most_section_items = 1'000'000;
// Thousands of documents may each bring a thousand ancestors.
constexpr size_t ancestors_per_item = 8;

}  // namespace

Task<StreamReply::Section> StreamReply::next() {
  Section section;
  reader_.allow_further(most_section_bytes);
  section_items_ = 0;
  std::string bytes;
  const auto decode_bytes = [&] { return decode(bytes, section); };
  for (;;) {
    const bool is_whole = co_await connection_.loop().offload(decode_bytes);
    if (is_whole) break;
    bytes = co_await transfer_->read();
    if (bytes.empty()) throw connection_.nonsense("the stream is cut short");
  }
  if (std::optional<Error> error = read_error(section.message)) throw Error(*error);
  co_return std::move(section);
}

Task<> StreamReply::finish() {
  Section extra;
  std::string bytes;
  const auto decode_bytes = [&] { return decode(bytes, extra); };
  do {
    const bool goes_on = co_await connection_.loop().offload(decode_bytes);
    if (goes_on) throw connection_.nonsense("the stream goes on past its last message");
    bytes = co_await transfer_->read();
  } while (!bytes.empty());
  if (!reader_.is_finished()) throw connection_.nonsense("the stream is cut short");
}

bool StreamReply::decode(std::string_view bytes, Section& section) {
  reader_.feed(bytes);
  try {
    while (std::optional<Record> record = reader_.next()) {
      if (auto* message = std::get_if<Json>(&*record)) {
        section.message = std::move(*message);
        return true;
      }
      if (auto* parcel = std::get_if<Parcel>(&*record)) {
        // Only an upload says which attachments are on their way.
        parcel->cargo.reset();
        section_items_ +=
            parcel->document.revs.size() / ancestors_per_item + parcel->document.attachments.size();
        section.parcels.push_back(std::move(*parcel));
      } else {
        section_items_ += section.listed.emplace_back(std::get<Revisions>(std::move(*record))).revs.size();
      }
      if (++section_items_ > most_section_items) throw bad_request("a page never ends");
    }
  } catch (const Error& error) {
    throw connection_.nonsense(error.reason());
  }
  return false;
}

}  // namespace coppice::replication
