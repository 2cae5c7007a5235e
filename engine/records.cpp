#include "engine/records.hpp"

#include <array>

#include "support/bytes.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

constexpr std::array state_fields = {&DatabaseState::update_seq,         &DatabaseState::purge_seq,
                                     &DatabaseState::doc_count,          &DatabaseState::deleted_count,
                                     &DatabaseState::rules_version,      &DatabaseState::revs_limit,
                                     &DatabaseState::purged_infos_limit, &DatabaseState::body_count,
                                     &DatabaseState::body_bytes,         &DatabaseState::attachment_bytes,
                                     &DatabaseState::stale_bytes,        &DatabaseState::compacted_seq,
                                     &DatabaseState::conflict_count,     &DatabaseState::commit_count,
                                     &DatabaseState::access_rule,        &DatabaseState::access_fingerprint,
                                     &DatabaseState::access_indexed_seq, &DatabaseState::access_backlog_seq};

std::vector<Attachment> read_attachments(ByteReader& reader) {
  std::vector<Attachment> attachments(reader.count());
  for (Attachment& attachment : attachments) {
    attachment.name = reader.sized();
    attachment.content_type = reader.sized();
    attachment.length = reader.varint();
    attachment.digest = reader.sized();
    attachment.revpos = reader.varint();
    attachment.blob = reader.sized();
  }
  return attachments;
}

}  // namespace

std::string encode_identity(const DatabaseIdentity& identity) {
  std::string bytes;
  put_varint(bytes, identity.space);
  put_sized(bytes, identity.instance);
  put_varint(bytes, identity.created_at);
  put_sized(bytes, identity.properties);
  return bytes;
}

DatabaseIdentity decode_identity(std::string_view name, std::string_view bytes) {
  ByteReader reader(bytes);
  return {.name = std::string(name),
          .space = reader.varint(),
          .instance = std::string(reader.sized()),
          .created_at = reader.varint(),
          .properties = std::string(reader.sized())};
}

std::string encode_state(const DatabaseState& state) {
  std::string bytes;
  for (const auto field : state_fields) put_varint(bytes, state.*field);
  return bytes;
}

DatabaseState decode_state(std::string_view bytes) {
  ByteReader reader(bytes);
  DatabaseState state;
  for (const auto field : state_fields) state.*field = reader.varint();
  return state;
}

void encode_record(std::string_view id, const DocumentRecord& record, std::string& document,
                   std::string& change) {
  document.clear();
  put_varint(document, record.sequence);
  const size_t leaves_start = document.size();
  const size_t leaves_size = record.tree.encode(document);

  change.clear();
  put_sized(change, id);
  change.append(document, leaves_start, leaves_size);
}

DocumentRecord decode_record(std::string_view document) {
  ByteReader reader(document);
  return {.sequence = reader.varint(), .tree = RevTree::decode(reader), .access = std::string(reader.rest())};
}

DocumentHead decode_head(std::string_view id, std::string_view document) {
  ByteReader reader(document);
  return {.id = std::string(id), .sequence = reader.varint(), .leaves = RevTree::decode_leaves(reader)};
}

Revision decode_winner(std::string_view document) {
  ByteReader reader(document);
  reader.varint();
  return RevTree::decode_winner(reader);
}

DocumentHead decode_change(Sequence sequence, std::string_view change) {
  ByteReader reader(change);
  return {.id = std::string(reader.sized()), .sequence = sequence, .leaves = RevTree::decode_leaves(reader)};
}

void encode_body(const Document& document, std::string& bytes) {
  bytes.clear();
  put_varint(bytes, document.attachments.size());
  for (const Attachment& attachment : document.attachments) {
    put_sized(bytes, attachment.name);
    put_sized(bytes, attachment.content_type);
    put_varint(bytes, attachment.length);
    put_sized(bytes, attachment.digest);
    put_varint(bytes, attachment.revpos.value_or(0));
    put_sized(bytes, attachment.blob);
  }
  bytes += document.body;
}

void decode_body(std::string_view bytes, Document& document) {
  ByteReader reader(bytes);
  document.attachments = read_attachments(reader);
  document.body = reader.rest();
}

std::vector<Attachment> decode_attachments(std::string_view body) {
  ByteReader reader(body);
  return read_attachments(reader);
}

std::string encode_local(uint64_t counter, std::string_view body) {
  std::string bytes;
  put_varint(bytes, counter);
  return bytes.append(body);
}

Document decode_local(std::string_view id, std::string_view bytes) {
  ByteReader reader(bytes);
  return {
      .id = std::string(id), .revs = {RevId(0, concat(reader.varint()))}, .body = std::string(reader.rest())};
}

std::string encode_blob_use(const BlobUse& use) {
  std::string bytes;
  put_varint(bytes, use.count);
  put_varint(bytes, use.size);
  if (use.absent) bytes += '\1';
  return bytes;
}

BlobUse decode_blob_use(std::string_view bytes) {
  ByteReader reader(bytes);
  return {.count = reader.varint(), .size = reader.varint(), .absent = !reader.empty()};
}

std::string encode_blob_holder(const Document& document) {
  std::string bytes;
  put_sized(bytes, document.id);
  document.rev().encode(bytes);
  return bytes;
}

BlobHolder decode_blob_holder(std::string_view bytes) {
  ByteReader reader(bytes);
  return {.id = std::string(reader.sized()), .rev = RevId::decode(reader)};
}

}  // namespace coppice
