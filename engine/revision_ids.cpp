#include "engine/revision_ids.hpp"

#include "support/bytes.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"

namespace coppice {
namespace {

constexpr size_t mark_bytes = 6;
constexpr size_t checked_bytes = 12;
constexpr size_t check_bytes = 4;
constexpr std::string_view merge_label = "merge";
constexpr std::string_view tombstone_label = "tomb";

/// Valid until the next call.
std::string_view sha256(std::string_view first, std::string_view second = {}) {
  thread_local Hasher hasher(DigestKind::sha256);
  return hasher.update(first).update(second).finish();
}

/// Every part has its length before it, so different contents differ.
std::string_view content_hash(const Document& document, const RevId& parent) {
  std::string header(1, document.deleted ? '\1' : '\0');
  put_varint(header, document.salt);
  put_sized(header, parent.str());
  put_varint(header, document.attachments.size());
  for (const Attachment& attachment : document.attachments) {
    put_sized(header, attachment.name);
    put_sized(header, attachment.content_type);
    put_sized(header, attachment.blob);
  }
  return sha256(header, document.body);
}

std::string_view check_of(std::string_view label, const RevId& parent, std::string_view checked) {
  thread_local std::string text;
  text.clear();
  parent.append_to(text);
  append_hex(text, checked);
  return sha256(label, text).substr(0, check_bytes);
}

RevId with_check(std::string_view label, const RevId& parent, std::string checked) {
  checked += check_of(label, parent, checked);
  return RevId::from_digest(parent.generation() + 1, checked);
}

uint64_t leading_mark(std::string_view bytes) {
  uint64_t mark = 0;
  for (const char byte : bytes.substr(0, mark_bytes)) mark = mark << 8 | static_cast<uint8_t>(byte);
  return mark;
}

}  // namespace

RevId next_rev(const Document& document, const RevId& parent) {
  const std::string_view hash = content_hash(document, parent);
  if (!document.deleted) return RevId::from_digest(parent.generation() + 1, hash);
  return with_check(tombstone_label, parent, std::string(hash.substr(0, checked_bytes)));
}

RevId merge_rev(const Document& document, const RevId& winner, const RevId& loser) {
  std::string checked(sha256(loser.str()).substr(0, mark_bytes));
  checked += content_hash(document, winner).substr(0, checked_bytes - mark_bytes);
  return with_check(merge_label, winner, std::move(checked));
}

RevisionKind kind_of(const RevId& rev, const RevId& parent) {
  const std::string_view digest = rev.digest();
  const auto passes = [&](std::string_view label) {
    return !digest.empty() &&
           digest.substr(checked_bytes) == check_of(label, parent, digest.substr(0, checked_bytes));
  };
  if (passes(merge_label)) return RevisionKind::merge;
  return passes(tombstone_label) ? RevisionKind::tombstone : RevisionKind::edit;
}

uint64_t loser_mark(const RevId& rev) { return leading_mark(sha256(rev.str())); }

uint64_t named_loser(const RevId& merge) { return leading_mark(merge.digest()); }

}  // namespace coppice
