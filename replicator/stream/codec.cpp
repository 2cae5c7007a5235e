#include "replicator/stream/codec.hpp"

#include <algorithm>
#include <array>

#include "engine/document_json.hpp"
#include "engine/revision_ids.hpp"
#include "engine/write_limits.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

enum RecordType : uint8_t {
  end_record,
  message_record,
  revisions_record,
  parcel_record,
  content_record,
  columns_record
};

constexpr uint8_t deleted_flag = 1;
constexpr uint8_t text_hashes_flag = 2;
constexpr uint8_t claims_flag = 4;
constexpr uint8_t derived_hash_flag = 8;
constexpr size_t digest_bytes = 16;
constexpr size_t blob_bytes = 32;
enum ClaimMark : uint8_t { no_claim, plain_claim, cargo_claim };
// A block ends at the first record past this. Larger ones compress no better.
constexpr size_t block_bytes = size_t{1} << 20;

Error malformed(std::string_view what) { return bad_request(concat("The stream is malformed: ", what, '.')); }

bool has_text_hash(std::span<const RevId> revs) {
  for (const RevId& rev : revs) {
    if (rev.digest().empty()) return true;
  }
  return false;
}

RevId read_text_rev(ByteReader& reader) {
  const std::string_view text = reader.sized();
  if (!is_utf8(text)) throw malformed("a revision is not UTF-8");
  return RevId::parse(text);
}

std::string read_id(ByteReader& reader) {
  const std::string_view id = reader.sized();
  check_document_id(id);
  return std::string(id);
}

/// The id that an edit with no salt and no attachments got if it was made by Coppice.
RevId derived_rev(const Document& document) {
  return next_rev(document, document.revs.size() > 1 ? document.revs[1] : RevId());
}

/// A hash is the one part of a revision that never compresses.
bool has_derived_hash(const Document& document) {
  const bool has_parent = document.revs.size() > 1 || document.rev().generation() == 1;
  return has_parent && document.attachments.empty() && document.salt == 0 &&
         derived_rev(document) == document.rev();
}

void put_history(std::string& record, std::string& hashes, std::span<const RevId> revs, uint8_t flags) {
  put_varint(record, revs.front().generation());
  put_varint(record, revs.size());
  for (const RevId& rev : revs.subspan((flags & derived_hash_flag) != 0 ? 1 : 0)) {
    if ((flags & text_hashes_flag) != 0) {
      put_sized(record, rev.str());
    } else {
      hashes += rev.digest();
    }
  }
}

/// A derived hash is left for later, as zeros.
std::vector<RevId> read_history(ByteReader& record, ByteReader& hashes, uint8_t flags) {
  const uint64_t newest = record.varint();
  const uint64_t count = record.varint();
  if (count == 0 || count - 1 > newest || newest > INT64_MAX)
    throw malformed("a history has impossible generations");
  check_history_length(count);
  std::vector<RevId> revs;
  revs.reserve(std::min<uint64_t>(count, hashes.rest().size() / digest_bytes + 1));
  if ((flags & derived_hash_flag) != 0)
    revs.push_back(RevId::from_digest(newest, std::string(digest_bytes, '\0')));
  for (size_t age = revs.size(); age < count; ++age) {
    revs.push_back((flags & text_hashes_flag) != 0
                       ? read_text_rev(record)
                       : RevId::from_digest(newest - age, hashes.bytes(digest_bytes)));
    if (revs.back().generation() != newest - age) throw malformed("a history skips a generation");
  }
  return revs;
}

/// From the very bytes that the sender hashed, whatever parsing then makes of them.
void derive_hash(Document& document, std::string& json) {
  document.body.swap(json);
  const RevId rev = derived_rev(document);
  document.body.swap(json);
  if (rev.generation() != document.rev().generation()) throw malformed("a revision's hash cannot be derived");
  document.revs.front() = rev;
}

/// The body, with `_attachments` if there are any.
void read_fields(std::string_view text, Document& document) {
  Json json = Json::parse(text);
  if (!json.view().is_object()) throw bad_request("Document must be a JSON object");
  // In normal form a key that starts with an underscore can only be spelled so, and most bodies have none.
  if (json.text().find("\"_") == std::string::npos) {
    document.body = std::move(json).text();
    return;
  }
  Document parsed = parse_document(json);
  document.body = std::move(parsed.body);
  document.attachments = std::move(parsed.attachments);
}

bool is_claim(const Attachment& attachment) {
  return !attachment.content && attachment.claim != AttachmentClaim::none;
}

std::string claims_of(const Parcel& parcel) {
  const std::vector<Attachment>& attachments = parcel.document.attachments;
  std::string claims;
  if (std::none_of(attachments.begin(), attachments.end(), is_claim)) return claims;
  for (size_t index = 0; index < attachments.size(); ++index) {
    const bool is_cargo = parcel.cargo && std::binary_search(parcel.cargo->attachments.begin(),
                                                             parcel.cargo->attachments.end(), index);
    claims += static_cast<char>(!is_claim(attachments[index]) ? no_claim
                                : is_cargo                    ? cargo_claim
                                                              : plain_claim);
    if (is_claim(attachments[index])) claims += attachments[index].blob;
  }
  return claims;
}

void read_claims(std::string_view claims, Parcel& parcel) {
  if (claims.empty()) return;
  ByteReader reader(claims);
  for (size_t index = 0; index < parcel.document.attachments.size(); ++index) {
    Attachment& attachment = parcel.document.attachments[index];
    const uint8_t mark = reader.byte();
    if (mark == no_claim) continue;
    if (mark > cargo_claim || attachment.follows || attachment.content)
      throw malformed("a claim is for no stub");
    attachment.blob = reader.bytes(blob_bytes);
    attachment.claim = AttachmentClaim::unchecked;
    if (mark == cargo_claim)
      (parcel.cargo ? *parcel.cargo : parcel.cargo.emplace()).attachments.push_back(index);
  }
  if (!reader.empty()) throw malformed("a claim is for no attachment");
}

Revisions read_revisions(ByteReader& reader) {
  Revisions revisions{.id = read_id(reader)};
  const size_t count = reader.count();
  if (count > max_history_length) throw malformed("a document is listed with too many revisions");
  while (revisions.revs.size() < count) revisions.revs.push_back(read_text_rev(reader));
  if (revisions.revs.empty()) throw malformed("a document is listed without revisions");
  return revisions;
}

}  // namespace

void StreamWriter::write(JsonView message) { put_sized(begin_record(message_record), message.text()); }

void StreamWriter::write(const Revisions& revisions) {
  std::string& out = begin_record(revisions_record);
  put_sized(out, revisions.id);
  put_varint(out, revisions.revs.size());
  for (const RevId& rev : revisions.revs) put_sized(out, rev.str());
}

void StreamWriter::write(const Parcel& parcel) {
  const Document& document = parcel.document;
  const std::string claims = claims_of(parcel);
  const auto flags = static_cast<uint8_t>(
      (document.deleted ? deleted_flag : 0) | (has_text_hash(document.revs) ? text_hashes_flag : 0) |
      (claims.empty() ? 0 : claims_flag) | (has_derived_hash(document) ? derived_hash_flag : 0));
  std::string& out = begin_record(parcel_record);
  out += static_cast<char>(flags);
  columns_.put_id(out, document.id);
  put_history(out, columns_.hashes, document.revs, flags);
  put_varint(out, parcel.omitted_ancestors);
  if (!claims.empty()) put_sized(out, claims);
  if (document.attachments.empty()) return columns_.put_json(out, document.body);

  const Document fields{.id = document.id, .body = document.body, .attachments = document.attachments};
  columns_.put_json(out, document_json(fields, {.attachments = AttachmentForm::follows}).text());
  for (const Attachment& attachment : document.attachments) {
    if (!attachment.content) continue;
    attachment.content->for_each_chunk([&](std::string_view chunk) {
      if (!chunk.empty()) put_sized(begin_record(content_record), chunk);
    });
    put_sized(begin_record(content_record), {});
  }
}

void StreamWriter::flush() {
  std::string out(started_ ? "" : stream_signature);
  started_ = true;
  const std::string records = std::exchange(records_, {});
  const ColumnWriter columns = std::exchange(columns_, {});
  std::string head;
  if (!records.empty()) put_varint(head, blocks_++);
  if (columns.size() > 0) {
    head += static_cast<char>(columns_record);
    for (const std::string* column : {&columns.prose, &columns.packed, &columns.hashes})
      put_varint(head, column->size());
  }
  plain_bytes_ += records.size() + columns.size();
  append_block(out,
               std::array<std::string_view, 5>{head, columns.prose, columns.packed, columns.hashes, records});
  sink_(out);
}

void StreamWriter::finish() {
  begin_record(end_record);
  flush();
}

std::string& StreamWriter::begin_record(uint8_t type) {
  if (records_.size() + columns_.size() >= block_bytes) flush();
  return records_ += static_cast<char>(type);
}

std::optional<Record> StreamReader::next() {
  try {
    while (!finished_ && (read_ < block_.size() || load_block())) {
      ByteReader reader(std::string_view(block_).substr(read_));
      std::optional<Record> record = read_record(reader);
      read_ = block_.size() - reader.rest().size();
      if (record) return record;
    }
  } catch (const Error& error) {
    // ByteReader's word for running off the end, which is meant for our own storage.
    if (error.name() == "corruption") throw malformed("a record is cut short");
    throw;
  }
  if (finished_ && (read_ < block_.size() || blocks_.has_unread_bytes()))
    throw malformed("it goes on past its end");
  return std::nullopt;
}

bool StreamReader::load_block() {
  if (!columns_.empty()) throw malformed("a column is longer than its records need");
  read_ = 0;
  if (!blocks_.next(block_, std::min<uint64_t>(limits::message_bytes, options_.max_bytes - inflated_))) {
    std::string().swap(block_);
    std::string().swap(json_);
    return false;
  }
  inflated_ += block_.size();
  ByteReader reader(block_);
  if (reader.varint() != block_count_++) throw malformed("a block is missing or out of order");
  if (reader.rest().starts_with(static_cast<char>(columns_record))) {
    reader.byte();
    const std::array sizes = {reader.varint(), reader.varint(), reader.varint()};
    columns_ = {ByteReader(reader.bytes(sizes[0])), ByteReader(reader.bytes(sizes[1])),
                ByteReader(reader.bytes(sizes[2]))};
  }
  if (reader.empty()) throw malformed("a block has no records");
  read_ = block_.size() - reader.rest().size();
  return true;
}

std::optional<Record> StreamReader::read_record(ByteReader& reader) {
  const uint8_t type = reader.byte();
  parcel_count_ += type == parcel_record ? 1 : 0;
  if (options_.skims && (type == parcel_record || type == content_record)) {
    if (type == parcel_record) read_parcel(reader);
    if (type == content_record) reader.sized();
    return std::nullopt;
  }
  if (parcel_.has_value() != (type == content_record))
    throw malformed("an attachment's bytes are out of place");
  switch (type) {
    case end_record:
      finished_ = true;
      return std::nullopt;
    case message_record:
      return Json::parse(reader.sized());
    case revisions_record:
      return read_revisions(reader);
    case parcel_record:
      parcel_ = read_parcel(reader);
      attachment_ = 0;
      return continue_parcel();
    case content_record:
      if (const std::string_view chunk = reader.sized(); !chunk.empty()) {
        content_->append(chunk);
        return std::nullopt;
      }
      return continue_parcel();
    default:
      throw malformed("a record has an unknown type");
  }
}

Parcel StreamReader::read_parcel(ByteReader& reader) {
  Parcel parcel;
  Document& document = parcel.document;
  const uint8_t flags = reader.byte();
  if (flags > (deleted_flag | text_hashes_flag | claims_flag | derived_hash_flag))
    throw malformed("a revision has unknown flags");
  document.deleted = (flags & deleted_flag) != 0;
  document.id = columns_.take_id(reader);
  check_document_id(document.id);
  document.revs = read_history(reader, columns_.hashes, flags);
  parcel.omitted_ancestors = reader.varint();
  const std::string_view claims = (flags & claims_flag) != 0 ? reader.sized() : std::string_view();
  columns_.take_json(reader, json_);
  if (options_.skims) return parcel;
  if ((flags & derived_hash_flag) != 0) derive_hash(document, json_);
  read_fields(json_, document);
  read_claims(claims, parcel);
  return parcel;
}

// Ends the attachment that was arriving, and starts on the next. Gives the parcel once there is none.
std::optional<Record> StreamReader::continue_parcel() {
  std::vector<Attachment>& attachments = parcel_->document.attachments;
  if (content_) {
    Attachment& attachment = attachments[attachment_];
    if (attachment.follows_gzipped) throw malformed("an attachment is encoded");
    attachment.length = content_->size();
    attachment.content = content_->finish();
    attachment.follows = false;
    content_.reset();
  }
  while (attachment_ < attachments.size() && !attachments[attachment_].follows) ++attachment_;
  if (attachment_ == attachments.size()) return *std::exchange(parcel_, std::nullopt);
  content_.emplace(options_.spool_folder);
  return std::nullopt;
}

}  // namespace coppice::replication
