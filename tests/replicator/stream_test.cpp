#include <catch2/catch.hpp>

#include "engine/document_json.hpp"
#include "engine/revision_ids.hpp"
#include "replicator/stream/codec.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice::replication {
namespace {

const RevId packed = RevId::parse("1-0123456789abcdef0123456789abcdef");

std::string encode(const std::vector<Parcel>& parcels) {
  std::string bytes;
  StreamWriter writer([&](std::string_view block) { bytes += block; });
  for (const Parcel& parcel : parcels) writer.write(parcel);
  writer.flush();
  writer.flush();
  writer.finish();
  return bytes;
}

/// Throws Error "cut_off" if there is no end mark.
std::vector<Parcel> decode(std::string_view bytes, size_t piece = SIZE_MAX, uint64_t max_bytes = UINT64_MAX) {
  const TempFolder spool;
  StreamReader reader({spool.path(), max_bytes});
  std::vector<Parcel> parcels;
  for (; !bytes.empty(); bytes.remove_prefix(std::min(piece, bytes.size()))) {
    reader.feed(bytes.substr(0, piece));
    while (auto record = reader.next()) parcels.push_back(std::get<Parcel>(std::move(*record)));
  }
  if (!reader.is_finished()) throw Error("cut_off", "");
  for (Parcel& parcel : parcels) {
    for (Attachment& attachment : parcel.document.attachments) {
      if (attachment.content) attachment.content = memory_content(attachment.content->read_all());
    }
  }
  return parcels;
}

std::string text_of(const std::vector<Parcel>& parcels) {
  std::string text;
  for (const Parcel& parcel : parcels) {
    append_document(text, parcel.document, {.revisions = true, .attachments = AttachmentForm::base64});
    text += concat(parcel.omitted_ancestors, '\n');
  }
  return text;
}

Attachment attachment(std::string name, std::string bytes) {
  return {.name = std::move(name),
          .length = bytes.size(),
          .revpos = 1,
          .content = memory_content(std::move(bytes))};
}

std::string stream_of(std::initializer_list<std::string> blocks) {
  std::string bytes(stream_signature);
  for (const std::string& block : blocks) append_block(bytes, block);
  return bytes;
}

}  // namespace

TEST_CASE("revisions come out of a stream as they went in, however it is cut up", "[stream]") {
  const std::vector<Parcel> parcels = {
      {{.id = std::string("a\0b", 3), .revs = {packed}, .body = R"({"n":1.0,"inner":{"_id":1}})"}},
      {{.id = "_design/x", .revs = {RevId::parse("2-zz"), packed}, .deleted = true}, 7},
      {{.id = "files",
        .revs = {packed},
        .attachments = {attachment("empty", ""),
                        {.name = "stub", .length = 3, .revpos = 1},
                        attachment("large", random_bytes(2'500'000))}}}};
  const size_t piece = GENERATE(size_t{7}, size_t{100'000}, SIZE_MAX);
  CHECK((text_of(decode(encode(parcels), piece)) == text_of(parcels)));
}

TEST_CASE("text that looks nearly like an id comes back as it was", "[stream]") {
  const std::string hex = "0123456789abcdef0123456789abcdef";
  const std::string text = GENERATE_COPY(
      as<std::string>(), hex, hex + "0", hex.substr(1), "A" + hex.substr(1), "g" + hex.substr(1),
      std::string("01234567-89ab-cdef-0123-456789abcdef"),
      std::string("01234567-89ab-cdef-0123-456789abcd-f"),
      std::string("0123456-789ab-cdef-0123-456789abcdef"), std::string(40, 'x') + R"(\")" + hex + R"(\\)");
  const std::string body =
      concat(R"({")", text, R"(":[")", text, R"(",1111111111,2222222222,3333333333,""]})");
  const std::vector<Parcel> parcels = {{{.id = text, .revs = {packed}, .body = body}},
                                       {{.id = "\1\2\3", .revs = {packed}, .body = body}}};
  CHECK(text_of(decode(encode(parcels))) == text_of(parcels));
}

TEST_CASE("a hash that the receiver can derive is left out, and any other is kept", "[stream]") {
  const bool deleted = GENERATE(false, true);
  const RevId parent = GENERATE(RevId(), packed, RevId::parse("1-zz"));
  std::vector<Parcel> ours;
  std::vector<Parcel> salted;
  for (int number = 0; number < 100; ++number) {
    for (const uint64_t salt : {0, 7}) {
      Document document{.id = "a", .deleted = deleted, .body = concat(R"({"n":)", number, '}'), .salt = salt};
      document.revs = {next_rev(document, parent)};
      if (!parent.empty()) document.revs.push_back(parent);
      document.salt = 0;
      (salt == 0 ? ours : salted).push_back({std::move(document)});
    }
  }
  CHECK(text_of(decode(encode(ours))) == text_of(ours));
  CHECK(text_of(decode(encode(salted))) == text_of(salted));
  CHECK(encode(ours).size() + 1400 < encode(salted).size());
}

TEST_CASE("the hash that a stream leaves out is part of its format", "[stream]") {
  using namespace std::string_literals;
  const std::vector<Parcel> read = decode(stream_of({"\0\3\x08\1a\1\1\0{}\0\0"s}));
  CHECK(read.at(0).document.rev().str() == "1-35376e2e4b826876042f4b8f7f55d473");
}

TEST_CASE("no cut and no flipped bit gives other revisions", "[stream]") {
  const std::vector<Parcel> parcels = {
      {{.id = "a", .revs = {packed}, .attachments = {attachment("f", "bytes")}}}};
  const std::string whole = encode(parcels);
  for (size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    CHECK(error_of([&] { decode(whole.substr(0, at)); }) == "cut_off");
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << (at % 8)));
    // A zstd frame has a few bits that mean nothing.
    std::string found = text_of(parcels);
    error_of([&] { found = text_of(decode(flipped)); });
    CHECK(found == text_of(parcels));
  }
}

TEST_CASE("a stream's documents are checked like any others from outside", "[stream]") {
  const auto error_for = [](std::string id, std::string body) {
    return error_of([&] { decode(encode({{{.id = id, .revs = {packed}, .body = body}}})); });
  };
  CHECK(error_for("_x", "{}") == "illegal_docid");
  CHECK(error_for("\xFF", "{}") == "illegal_docid");
  CHECK(error_for("a", "[]") == "bad_request");
  CHECK(error_for("a", R"({"a":"\ud800"})") == "bad_request");
  CHECK(error_for("a", R"({"\u005fx":1})") == "doc_validation");

  const std::string sly = R"({"roles":["boss"], "roles":[],"_id":"other","_deleted":true})";
  const Document read = decode(encode({{{.id = "a", .revs = {packed}, .body = sly}}}))[0].document;
  CHECK(document_json(read).text() == concat(R"({"_id":"a","_rev":")", packed.str(), R"(","roles":[]})"));
}

TEST_CASE("a malformed or oversized stream is refused", "[stream]") {
  using namespace std::string_literals;
  const auto error_for = [](const std::string& bytes) { return error_of([&] { decode(bytes); }); };
  CHECK(error_for(stream_of({"\0\0"s})) == "no error");
  CHECK(error_for(stream_of({"\1\0"s})) == "bad_request");
  CHECK(error_for(stream_of({"\0\0"s, "\1\0"s})) == "bad_request");
  CHECK(error_for(stream_of({"\0\x09"s})) == "bad_request");
  CHECK(error_for(stream_of({"\0\4\1x\0"s})) == "bad_request");
  CHECK(error_for(stream_of({"\0\3\0\1a\1\xFF\xFF\xFF\xFF\x0F"s})) == "bad_request");

  const std::string zeros = stream_of({std::string(1'000'000, '\0')});
  CHECK(error_of([&] { decode(zeros, SIZE_MAX, 999'999); }) == "too_large");
  CHECK(error_for(concat(stream_signature, "\x7F\xFF\xFF\xFF")) == "too_large");
}

TEST_CASE("ranges of sequences join up, and forget the earliest past their limit", "[stream]") {
  SequenceRanges ranges;
  for (const Sequence sequence : {5, 1, 3, 2, 9}) ranges.add(sequence, sequence);
  CHECK(ranges == SequenceRanges::from_json(Json::parse(R"([[1,3],[5,5],[9,9],[0,99],[8,7],"x"])")));
  CHECK(!ranges.contains(4));
  for (Sequence sequence = 100; sequence < 200; sequence += 2) ranges.add(sequence, sequence);
  CHECK((ranges.contains(1) && !ranges.contains(5) && ranges.contains(198) && !ranges.contains(197)));
}

}  // namespace coppice::replication
