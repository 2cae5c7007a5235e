#include "engine/document_multipart.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "support/gzip.hpp"
#include "support/text.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

constexpr std::string_view related_type = R"(Multipart/Related; note="a;boundary=x"; BOUNDARY=abc)";

void in_pieces(std::string_view bytes, size_t size, FunctionRef<void(std::string_view)> feed) {
  for (size_t at = 0; at < bytes.size(); at += size) feed(bytes.substr(at, size));
}

Document parse_related(std::string_view body, size_t piece_size = 1000, MultipartOptions options = {}) {
  const TempFolder spool;
  options.spool_folder = spool.path();
  DocumentMultipartParser parser(related_type, options);
  in_pieces(body, piece_size, [&](std::string_view piece) { parser.feed(piece); });
  return parser.finish();
}

std::string related_body(std::string_view stub, std::string_view part) {
  return concat("--abc\r\n\r\n", R"({"_attachments":{"f":)", stub, "}}", part, "\r\n--abc--");
}

std::string random_text(size_t size, std::string_view alphabet) {
  std::mt19937 random(static_cast<uint32_t>(size));
  std::string text;
  while (text.size() < size) text += alphabet[random() % alphabet.size()];
  return text;
}

}  // namespace

TEST_CASE("gzip survives any split, flushes on demand, and joins members", "[gzip]") {
  const std::string plain = random_text(100'000, "abc");
  std::string compressed;
  GzipDeflater deflater;
  deflater.write(plain, compressed);
  deflater.flush(compressed);
  const size_t flushed = compressed.size();
  deflater.finish(compressed);
  compressed += gzip("") + gzip("!");

  for (const size_t piece_size : {1, 7, 100'000}) {
    std::string out;
    GzipInflater inflater(plain.size() + 1);
    const auto feed = [&](std::string_view piece) {
      inflater.feed(piece, [&](std::string_view bytes) { out += bytes; });
    };
    in_pieces(compressed.substr(0, flushed), piece_size, feed);
    CHECK(out.size() == plain.size());
    in_pieces(compressed.substr(flushed), piece_size, feed);
    inflater.finish();
    CHECK(out == plain + '!');
  }
}

TEST_CASE("gzip that is damaged, cut short or too large is refused", "[gzip]") {
  const std::string compressed = gzip(std::string(100'000, 'a'));
  CHECK(error_of([&] { gunzip(compressed, 99'999); }) == "too_large");
  for (const std::string& bad : {std::string(), std::string("plain"), compressed + "junk",
                                 compressed.substr(0, compressed.size() - 1)}) {
    CHECK(error_of([&] { gunzip(bad, 100'000); }) == "bad_request");
  }
}

TEST_CASE("parts that nearly hold the boundary arrive whole, however the body is split", "[multipart]") {
  const std::string tricky = "\r\r\n--ab\r\n-\r\n--abd--abc\n--abc\r\n--ab";
  const std::string body = concat(
      "preamble\r\n--abc \t\r\ncontent-type: application/json\r\n\r\n",
      R"({"_id":"a","_attachments":{"z":{"follows":true},"old":{"stub":true},"empty":{"follows":true,"length":0},)",
      R"("packed":{"follows":true,"length":5,"encoding":"gzip"},"marked":{"follows":true}}})",
      "\r\n--abc\r\n\r\n", tricky, "\r\n--abc\r\n\r\n\r\n--abc\r\n\r\n", gzip("hello"),
      "\r\n--abc\r\nContent-Encoding: gzip\r\n\r\n", gzip("again"), "\r\n--abc--\r\nepilogue");

  for (size_t piece_size = 1; piece_size < 40; ++piece_size) {
    std::string found;
    for (const Attachment& attachment : parse_related(body, piece_size).attachments) {
      found +=
          concat(attachment.name, '=', attachment.content ? attachment.content->read_all() : "stub", ' ');
    }
    CHECK(found == concat("z=", tricky, " old=stub empty= packed=hello marked=again "));
  }
}

TEST_CASE("a multipart document whose parts do not match its JSON is refused", "[multipart]") {
  const std::string follows = R"({"follows":true})";
  const std::string part = "\r\n--abc\r\n\r\nbytes";
  const std::string whole = related_body(follows, part);
  for (const std::string& body : {
           std::string("--abc--"),
           whole.substr(0, whole.size() - 1),
           related_body(follows, ""),
           related_body(follows, part + part),
           related_body(R"({"follows":true,"length":4})", part),
           related_body(R"({"follows":true,"encoding":"gzip"})", part),
           related_body(follows, "\r\n--abcdef\r\n\r\nbytes"),
           related_body(follows, concat("\r\n--abc\r\nLong: ", std::string(70'000, 'x'), "\r\n\r\nbytes")),
       }) {
    CAPTURE(body.substr(0, 100));
    CHECK(error_of([&] { parse_related(body); }) == "bad_request");
  }
  CHECK(error_of([] { DocumentMultipartParser("multipart/related", {}); }) == "bad_request");
  CHECK(error_of([&] { parse_related(whole, 3, {.max_json_size = 10}); }) == "document_too_large");

  const std::string bomb = related_body(R"({"follows":true,"encoding":"gzip"})",
                                        "\r\n--abc\r\n\r\n" + gzip(std::string(9000, 'a')));
  CHECK(error_of([&] { parse_related(bomb, 3, {.max_attachment_size = 1000}); }) == "attachment_too_large");
}

TEST_CASE("revisions read back as they were written, with or without attachments", "[multipart]") {
  const std::string large = random_text(3'000'000, "\r\n-");
  const Document plain{.id = "a", .revs = {RevId::parse("1-x")}, .body = R"({"missing":"1-z"})"};
  Document with_file = plain;
  with_file.attachments = {
      {.name = "a\"\r\n\r\nb", .length = large.size(), .content = memory_content(large)}};

  Payload payload;
  RevisionsMultipartWriter writer(payload);
  writer.add(plain);
  writer.add_missing(RevId::parse("9-q"));
  writer.add(with_file, {.revisions = true});
  writer.finish();
  const std::string body = payload.read_all();
  CHECK(body.ends_with("--"));

  const TempFolder spool;
  std::vector<Document> found;
  std::string missing;
  RevisionsMultipartParser parser(writer.content_type(), {.spool_folder = spool.path()},
                                  {.found = [&](Document document) { found.push_back(std::move(document)); },
                                   .missing = [&](const RevId& rev) { missing += rev.str(); }});
  in_pieces(body, 4099, [&](std::string_view piece) { parser.feed(piece); });
  parser.finish();

  CHECK(missing == "9-q");
  REQUIRE(found.size() == 2);
  CHECK(found[0].body == plain.body);
  REQUIRE(found[1].attachments.size() == 1);
  CHECK(found[1].attachments[0].name == with_file.attachments[0].name);
  CHECK((found[1].attachments[0].content->read_all() == large));
}

}  // namespace coppice
