#include "engine/document_json.hpp"

#include <algorithm>
#include <array>

#include "engine/write_limits.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

/// Reads add these, so a client that saves what it has read sends them back.
constexpr std::array<std::string_view, 4> dropped_fields = {"_conflicts", "_deleted_conflicts", "_local_seq",
                                                            "_revs_info"};
/// CouchDB stores these in the body, as any other field.
constexpr std::array<std::string_view, 6> body_fields = {"_access",
                                                         "_replication_id",
                                                         "_replication_state",
                                                         "_replication_stats",
                                                         "_replication_state_reason",
                                                         "_replication_state_time"};

constexpr size_t max_spare_bytes = 1024;

Error invalid_document(std::string reason) { return {"doc_validation", std::move(reason)}; }

std::vector<RevId> parse_revisions(JsonView revisions) {
  const std::optional<int64_t> start = revisions["start"].integer();
  const JsonView ids = revisions["ids"];
  if (!start) throw invalid_document("_revisions.start isn't an integer.");
  if (!ids.is_array()) throw invalid_document("_revisions.ids isn't a array.");

  const size_t length = ids.size();
  check_history_length(length);
  std::vector<RevId> revs;
  revs.reserve(length);
  std::string scratch;
  int64_t generation = *start;
  for (const JsonView hash : ids.elements()) {
    if (!hash.is_string()) throw invalid_document("RevId isn't a string");
    if (generation < 0) throw invalid_document("_revisions.ids is longer than _revisions.start allows.");
    revs.emplace_back(static_cast<uint64_t>(generation--), hash.string(scratch));
  }
  return revs;
}

std::optional<uint64_t> count_in(JsonView value) { return parse_integer(value.text()); }

Attachment parse_attachment(const JsonMember& entry) {
  Attachment attachment{.name = entry.key.string()};
  check_attachment_name(attachment.name);
  bool is_stub = false;
  bool is_gzipped = false;
  JsonView data;
  for (const JsonMember& member : entry.value.members()) {
    const std::string_view name = member.raw_name();
    if (name == "content_type" && member.value.is_string()) attachment.content_type = member.value.string();
    if (name == "digest") attachment.digest = member.value.string();
    if (name == "length") attachment.length = count_in(member.value).value_or(0);
    if (name == "revpos") attachment.revpos = count_in(member.value);
    if (name == "stub") is_stub = member.value.is_true();
    if (name == "follows") attachment.follows = member.value.is_true();
    if (name == "encoding") is_gzipped = member.value.text() == R"("gzip")";
    if (name == "data") data = member.value;
  }
  if (is_stub) attachment.follows = false;
  // Inline data is always plain: there, `encoding` only says how the peer stored it.
  attachment.follows_gzipped = attachment.follows && is_gzipped;
  if (is_stub || attachment.follows) return attachment;

  std::string scratch;
  std::optional<std::string> bytes = data.is_string() ? from_base64(data.string(scratch)) : std::nullopt;
  if (!bytes) throw bad_request("Invalid attachment data for " + attachment.name);
  attachment.length = bytes->size();
  attachment.content = memory_content(std::move(*bytes));
  return attachment;
}

/// Takes a `_` field into the document. False if it belongs in the body after all.
bool take_special_field(Document& document, const JsonMember& member, JsonView& revisions) {
  const std::string_view name = member.raw_name();
  const JsonView value = member.value;
  std::string scratch;
  if (name == "_id") {
    if (!value.is_string()) throw Error("illegal_docid", "Document id must be a string");
    document.id = value.string();
    check_document_id(document.id);
  } else if (name == "_rev") {
    document.revs = {RevId::parse(value.string(scratch))};
  } else if (name == "_revisions" && value.is_object()) {
    revisions = value;
  } else if (name == "_deleted" && value.is_boolean()) {
    document.deleted = value.is_true();
  } else if (name == "_attachments" && value.is_object()) {
    for (const JsonMember& entry : value.members()) {
      check_attachment_count(document.attachments.size() + 1);
      document.attachments.push_back(parse_attachment(entry));
    }
  } else if (std::find(body_fields.begin(), body_fields.end(), name) != body_fields.end()) {
    return false;
  } else if (std::find(dropped_fields.begin(), dropped_fields.end(), name) == dropped_fields.end()) {
    throw invalid_document("Bad special document member: " + member.key.string());
  }
  return true;
}

void append_revisions(std::string& out, const std::vector<RevId>& revs) {
  out += R"(,"_revisions":{"start":)";
  append_text(out, revs.front().generation());
  out += R"(,"ids":)";
  JsonWriter writer(out);
  writer.begin_array();
  for (const RevId& rev : revs) rev.write_hash_json(writer);
  writer.end_array();
  out += '}';
}

using AppendBase64 = FunctionRef<void(const ContentPtr&)>;

void append_attachments(std::string& out, const Document& document, AttachmentForm form,
                        AppendBase64 append_data) {
  out += R"(,"_attachments":)";
  JsonWriter writer(out);
  writer.begin_object();
  for (const Attachment& attachment : document.attachments) {
    writer.key(attachment.name).begin_object().field("content_type", attachment.content_type);
    if (attachment.revpos) writer.field("revpos", *attachment.revpos);
    if (!attachment.digest.empty()) writer.field("digest", attachment.digest);
    if (attachment.content && form == AttachmentForm::base64) {
      writer.key("data").next_value() += '"';
      append_data(attachment.content);
      out += '"';
    } else {
      writer.field("length", attachment.content ? attachment.content->size() : attachment.length);
      writer.field(attachment.content && form == AttachmentForm::follows ? "follows" : "stub", true);
    }
    writer.end_object();
  }
  writer.end_object();
}

void append_json(std::string& out, const Document& document, const DocumentFormat& format,
                 AppendBase64 append_data) {
  out += R"({"_id":)";
  append_json_string(out, document.id);
  if (!document.revs.empty()) {
    out += R"(,"_rev":)";
    JsonWriter(out).value(document.revs.front());
  }
  if (document.body.size() > 2) out.append(1, ',').append(document.body, 1, document.body.size() - 2);
  if (document.deleted) out += R"(,"_deleted":true)";
  if (format.revisions && !document.revs.empty()) append_revisions(out, document.revs);
  if (!format.extra_members.empty()) out.append(1, ',').append(format.extra_members);
  if (!document.attachments.empty()) append_attachments(out, document, format.attachments, append_data);
  out += '}';
}

}  // namespace

Document parse_document(JsonView json) {
  if (!json.is_object()) throw bad_request("Document must be a JSON object");
  Document document{.body = "{"};
  document.body.reserve(json.text().size());
  JsonView revisions;
  // Neighbouring body fields are copied as one run, with the comma or brace that follows them.
  const char* run_begin = nullptr;
  const char* run_end = nullptr;
  const auto end_run = [&] {
    if (run_begin != nullptr) document.body.append(run_begin, static_cast<size_t>(run_end - run_begin));
    run_begin = nullptr;
  };
  for (const JsonMember& member : json.members()) {
    if (member.raw_name().starts_with('_') && take_special_field(document, member, revisions)) {
      end_run();
      continue;
    }
    if (run_begin == nullptr) run_begin = member.key.text().data();
    run_end = member.value.text().data() + member.value.text().size() + 1;
  }
  end_run();
  if (document.body.size() > 1) document.body.pop_back();
  document.body += '}';
  // Most of the room was for a long history, or for attachments.
  if (document.body.capacity() - document.body.size() > max_spare_bytes) document.body.shrink_to_fit();
  if (revisions.exists()) document.revs = parse_revisions(revisions);
  return document;
}

void append_document(Payload& out, const Document& document, const DocumentFormat& format) {
  append_json(out.text(), document, format, [&](const ContentPtr& content) { out.append_base64(content); });
}

void append_document(std::string& out, const Document& document, const DocumentFormat& format) {
  append_json(out, document, format,
              [&](const ContentPtr& content) { append_base64(out, content->read_all()); });
}

Json document_json(const Document& document, const DocumentFormat& format) {
  // Room for the `_id` and `_rev` members of most documents.
  constexpr size_t usual_overhead = 64;
  std::string text;
  text.reserve(document.id.size() + document.body.size() + usual_overhead);
  append_document(text, document, format);
  return Json::trusted(std::move(text));
}

}  // namespace coppice
