// A multipart document, or an answer to `open_revs`, must read the same however it is cut into pieces.
#include "engine/document_multipart.hpp"
#include "support/gzip.hpp"
#include "support/text.hpp"
#include "tests/fuzz/target.hpp"

namespace coppice::fuzz {
namespace {

std::string text_of(const Document& document) {
  return document_json(document, {.revisions = true, .attachments = AttachmentForm::base64}).text();
}

MultipartOptions options() {
  return {.spool_folder = spool_folder(), .max_json_size = 2000, .max_attachment_size = 100'000};
}

std::string read_related(std::string_view type, std::string_view body, size_t piece_size) {
  DocumentMultipartParser parser(type, options());
  in_pieces(body, piece_size, [&](std::string_view piece) { parser.feed(piece); });
  return text_of(parser.finish());
}

std::string read_mixed(std::string_view type, std::string_view body, size_t piece_size) {
  std::string read;
  RevisionsMultipartParser parser(type, options(),
                                  {.found = [&](const Document& document) { read += text_of(document); },
                                   .missing = [&](const RevId& rev) { read += rev.str(); }});
  in_pieces(body, piece_size, [&](std::string_view piece) { parser.feed(piece); });
  parser.finish();
  return read;
}

/// The first line is the Content-Type.
void run(std::string_view input) {
  const size_t piece_size = take_choice(input) % 32 + 1;
  const std::string_view type = input.substr(0, input.find('\n'));
  const std::string_view body = input.substr(std::min(input.size(), type.size() + 1));
  const auto reading = [&](size_t size) {
    std::optional<std::string> read;
    accepts({"bad_request", "doc_validation", "illegal_docid", "document_too_large", "attachment_too_large"},
            [&] {
              read = (has_media_type(type, "multipart/mixed") ? read_mixed : read_related)(type, body, size);
            });
    return read;
  };
  require(reading(body.size() + 1) == reading(piece_size), "pieces read as the whole does");
}

std::vector<std::string> seeds() {
  const std::string related = concat(
      "--b\r\nContent-Type: application/json\r\n\r\n",
      R"({"_id":"a","_revisions":{"start":2,"ids":["b","a"]},"_attachments":{"plain":{"follows":true,"length":7},)",
      R"("kept":{"stub":true},"packed":{"follows":true}}})",
      "\r\n--b\r\nContent-Disposition: attachment; filename=\"pl\\\"ain\"\r\n\r\n\r\n--a\r\n",
      "\r\n--b \t\r\nContent-Encoding: gzip\r\n\r\n", gzip(std::string(300, 'z')), "\r\n--b--");
  return {concat("1multipart/related; boundary=b\n", related),
          concat("5multipart/mixed; x; boundary=\"m\"\npreamble\r\n--m\r\nContent-Type: multipart/related; "
                 "boundary=\"b\"\r\n\r\n",
                 related,
                 "\r\n--m\r\nContent-Type: application/json; error=\"true\"\r\n\r\n{\"missing\":\"9-q\"}",
                 "\r\n--m\r\n\r\n{\"_id\":\"a\",\"_rev\":\"1-a\"}\r\n--m--epilogue")};
}

}  // namespace

Target multipart_target() {
  return {"multipart", run, seeds,
          json_words_and("\r\n \r\n\r\n \r\n--b \r\n--m -- boundary= Content-Encoding:gzip")};
}

}  // namespace coppice::fuzz
