// The streamed form, as a request, a reply and a bundle. Checksums would stop nearly every mutation, so an
// input is mostly the inside of blocks, which are made here.
#include <fstream>

#include "engine/document_json.hpp"
#include "replicator/bundle/bundle.hpp"
#include "replicator/stream/messages.hpp"
#include "support/json_writer.hpp"
#include "support/text.hpp"
#include "tests/fuzz/target.hpp"

namespace coppice::fuzz {
namespace {

using namespace replication;

enum class Form : uint8_t { as_sent, in_blocks, bundle, count };
constexpr std::string_view block_break = "<>";
constexpr uint64_t max_stream_bytes = 1 << 20;

std::string in_blocks(std::string_view insides) {
  std::string stream(stream_signature);
  for (char number = 0; !insides.empty(); ++number) {
    const std::string_view inside = insides.substr(0, insides.find(block_break));
    append_block(stream, concat(number, inside));
    insides.remove_prefix(std::min(insides.size(), inside.size() + block_break.size()));
  }
  return stream;
}

std::string insides_of(std::string_view stream) {
  BlockReader blocks;
  blocks.feed(stream);
  std::string insides;
  for (std::string block; blocks.next(block, max_stream_bytes);)
    insides += concat(insides.empty() ? "" : block_break, block.substr(1));
  return insides;
}

void read_message(JsonView message) {
  accepts({"bad_request"}, [&] { to_message(read_request(message)); });
  accepts({"bad_request"}, [&] { to_message(read_opened(message)); });
  accepts({"bad_request"}, [&] {
    Stored stored;
    read_stored(message, stored);
  });
  accepts({"bad_request"}, [&] {
    ChangesPage page;
    read_page_end(message, page);
  });
  read_error(message);
}

/// Whatever comes in must be fit to pass on, to a peer of either protocol.
void check_parcel(const Parcel& parcel) {
  const Document& document = parcel.document;
  const Json json = document_json(document, {.revisions = true, .attachments = AttachmentForm::base64});
  const Document again = parse_document(Json::parse(json.text()));
  require(again.id == document.id && again.revs == document.revs && again.body == document.body,
          "a streamed revision is a sound document");
}

void read_stream(std::string_view stream, size_t piece_size) {
  StreamReader reader({.spool_folder = spool_folder(), .max_bytes = max_stream_bytes});
  std::vector<Record> records;
  accepts({"bad_request", "too_large", "doc_validation", "illegal_docid"}, [&] {
    in_pieces(stream, piece_size, [&](std::string_view piece) {
      reader.feed(piece);
      while (std::optional<Record> record = reader.next()) records.push_back(std::move(*record));
    });
  });
  for (const Record& record : records) {
    if (const auto* message = std::get_if<Json>(&record)) read_message(*message);
    if (const auto* parcel = std::get_if<Parcel>(&record)) check_parcel(*parcel);
  }
}

void read_bundle(std::string_view stream) {
  const std::string path = spool_folder() + "/input.coppice";
  std::ofstream(path, std::ios::binary) << stream;
  const bool is_verified = accepts({"damaged_bundle", "unsupported_format"}, [&] { verify_bundle(path); });
  const bool is_read = accepts({"damaged_bundle", "unsupported_format"}, [&] {
    for (BundleReader reader(path, {.spool_folder = spool_folder()}); reader.next();) {
    }
  });
  require(is_verified || !is_read, "a bundle that can be read passes verification");
}

void run(std::string_view input) {
  const auto form = static_cast<Form>(take_choice(input) % static_cast<uint8_t>(Form::count));
  if (form == Form::bundle) return read_bundle(in_blocks(input));
  form == Form::as_sent ? read_stream(input, 7) : read_stream(in_blocks(input), 4096);
}

std::string stream_between(JsonView first, JsonView last) {
  std::string stream;
  StreamWriter writer([&](std::string_view bytes) { stream += bytes; });
  writer.write(first);
  writer.flush();
  for (
      const std::string_view json :
      {R"({"_id":"a","_revisions":{"start":2,"ids":["b","a"]},"_attachments":{"f":{"data":"aGk="},"g":{"data":""}}})",
       R"({"_id":"b","_rev":"300-0123456789abcdef0123456789abcdef","_deleted":true,"n":[1.5,"é"]})",
       R"({"_id":"0123456789abcdef0123456789abcdef","_rev":"1-a","text":"long enough to go in a column of prose"})"}) {
    writer.write(Parcel{parse_document(Json::parse(json))});
  }
  if (!first["bundle"].exists()) writer.write(Revisions{.id = "c", .revs = {RevId(3, "c")}});
  writer.write(last);
  writer.finish();
  return stream;
}

std::vector<std::string> seeds() {
  const std::string bundle =
      stream_between(Json::parse(R"({"bundle":1,"id":"x","database":"db","since":null})"),
                     Json::parse(R"({"id":"x","revisions":3,"last_seq":"2-a"})"));
  const FeedOptions feed{.start = {.target_epoch = "e"},
                         .selection = {.selector = Json::parse(R"({"a":1})")}};
  const std::string opening = stream_between(to_message(RequestMessage{.ask = OpenMessage{.feed = feed}}),
                                             to_message(Opened{.instance = "i", .epoch = "e"}));
  const std::string storing = stream_between(
      Json::parse(R"({"ask":"checkpoint","id":"c","checkpoint":{},"previous":{"counter":1}})"),
      Json::parse(
          R"({"refused":[{"id":"a","rev":"1-a","error":"forbidden"}],"sequences":[1,4],"missing_bases":[{"id":"a","revs":["1-a"]}]})"));
  return {concat(static_cast<char>(Form::as_sent), opening),
          concat(static_cast<char>(Form::in_blocks), insides_of(opening)),
          concat(static_cast<char>(Form::in_blocks), insides_of(storing)),
          concat(static_cast<char>(Form::bundle), insides_of(bundle))};
}

}  // namespace

Target stream_target() {
  return {"stream", run, seeds,
          json_words_and("<> \xff\xff\xff\xff\xff\xff\xff\x7f \"store\" \"delivered\":")};
}

}  // namespace coppice::fuzz
