#include "replicator/protocol/cargo.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "support/bytes.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"

namespace coppice::replication {
namespace {

class Slice final : public Content {
 public:
  Slice(ContentPtr whole, uint64_t start, uint64_t size)
      : whole_(std::move(whole)), start_(start), size_(size) {}

  uint64_t size() const override { return size_; }
  void read(uint64_t offset, size_t length, std::string& out) const override {
    whole_->read(start_ + offset, length, out);
  }

 private:
  ContentPtr whole_;
  uint64_t start_;
  uint64_t size_;
};

}  // namespace

Parcel as_offer(Parcel parcel) {
  for (Attachment& attachment : parcel.document.attachments) {
    if (!attachment.content) continue;
    attachment.length = std::exchange(attachment.content, nullptr)->size();
    attachment.claim = AttachmentClaim::unchecked;
  }
  parcel.cargo.reset();
  return parcel;
}

bool fits(const Cargo& cargo, const Parcel& parcel) {
  const std::vector<Attachment>& attachments = parcel.document.attachments;
  uint64_t bytes = 0;
  size_t next = 0;
  for (const size_t index : cargo.attachments) {
    if (index < next || index >= attachments.size()) return false;
    if (!attachments[index].content && attachments[index].claim == AttachmentClaim::none) return false;
    bytes += attachments[index].length;
    next = index + 1;
  }
  return next > 0 && cargo.offset <= bytes;
}

uint64_t cargo_bytes(const Parcel& parcel) {
  uint64_t bytes = 0;
  for (const size_t index : parcel.cargo->attachments)
    bytes += std::min(parcel.document.attachments[index].length, limits::spooled_reply_bytes + 1);
  return bytes;
}

bool is_loaded(const Parcel& parcel) {
  return std::all_of(parcel.cargo->attachments.begin(), parcel.cargo->attachments.end(),
                     [&](size_t index) { return parcel.document.attachments[index].content != nullptr; });
}

std::string transfer_id(const Parcel& parcel) {
  std::string text;
  put_sized(text, parcel.document.id);
  for (const size_t index : parcel.cargo->attachments) {
    const Attachment& attachment = parcel.document.attachments[index];
    put_varint(text, attachment.length);
    // Other servers give no SHA-256, and need not give any digest.
    const std::string& hash = attachment.blob.empty() ? attachment.digest : attachment.blob;
    put_sized(text, hash.empty() ? parcel.document.rev().str() + attachment.name : hash);
  }
  return to_hex(digest(DigestKind::sha256, text));
}

void unload(Parcel& parcel, const ContentPtr& bytes) {
  uint64_t start = 0;
  for (const size_t index : parcel.cargo->attachments) {
    Attachment& attachment = parcel.document.attachments[index];
    // Storage can link a whole file in place of copying it.
    attachment.content =
        attachment.length == bytes->size() ? bytes : std::make_shared<Slice>(bytes, start, attachment.length);
    start += attachment.length;
  }
  fill_repeats(parcel);
}

void fill_repeats(Parcel& parcel) {
  std::vector<Attachment>& attachments = parcel.document.attachments;
  std::unordered_map<std::string_view, ContentPtr> by_blob;
  for (const size_t index : parcel.cargo->attachments)
    by_blob.emplace(attachments[index].blob, attachments[index].content);
  for (Attachment& attachment : attachments) {
    if (attachment.content || attachment.claim == AttachmentClaim::none) continue;
    if (const auto same = by_blob.find(attachment.blob); same != by_blob.end())
      attachment.content = same->second;
  }
}

}  // namespace coppice::replication
