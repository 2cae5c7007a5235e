// What is stored, read back after any damage: it decodes, or is reported as corruption.
#include "engine/records.hpp"

#include <array>

#include "database/feed_position.hpp"
#include "engine/document_json.hpp"
#include "support/bytes.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"
#include "tests/fuzz/target.hpp"
#include "views/index/index_state.hpp"
#include "views/index/page.hpp"

namespace coppice::fuzz {
namespace {

struct Kind {
  void (*decode)(std::string_view bytes);
  std::string (*sample)();
};

DocumentRecord sample_record() {
  DocumentRecord record{.sequence = 300};
  const RevId root = RevId::from_digest(1, "0123456789abcdef");
  record.tree.merge({std::vector{RevId(3, "c"), RevId(2, "b"), root}, false, 7});
  record.tree.merge({std::vector{RevId(2, "x"), root}, true, 300});
  return record;
}

std::array<std::string, 2> sample_document_and_change() {
  std::array<std::string, 2> values;
  encode_record("id", sample_record(), values[0], values[1]);
  return values;
}

/// All that reads, writes and compaction go on to do with a tree.
void use_record(std::string_view bytes) {
  DocumentRecord record = decode_record(bytes);
  RevTree& tree = record.tree;
  const RevId winner = tree.winner().id;
  for (const RevTree::Node& node : tree.nodes()) tree.leaves_below(tree.history(node.revision.id).back()->id);
  tree.merge({std::vector{RevId(3, "new"), RevId(2, "b")}}, 2);
  tree.stem(2);
  tree.drop_inner_bodies(1);
  tree.purge({&winner, 1});
  std::string document;
  std::string change;
  encode_record("id", record, document, change);
}

std::string sample_body() {
  std::string bytes;
  encode_body(parse_document(Json::parse(R"({"n":1,"_attachments":{"f":{"stub":true,"digest":"md5-a"}}})")),
              bytes);
  return bytes;
}

void use_page(std::string_view bytes) {
  const Page page{std::string(bytes)};
  page.count_before("key");
  std::string scratch;
  for (size_t index = 0; index < page.size(); ++index) {
    page.level() == 0 ? static_cast<void>(read_row(page, index, scratch))
                      : static_cast<void>(Subtree::decode(page.value(index)));
  }
}

std::string sample_page() {
  std::string row;
  append_row_value(row, 3, Json::parse("[1]"), Json::parse("null"));
  std::string page(1, '\0');
  put_sized(page, "keyid\1\1");
  put_sized(page, row);
  return page;
}

std::string sample_index_state() {
  const std::string root = Subtree{.page = 3, .rows = 200, .summary = "7"}.encode();
  return IndexState{.instance = "i", .lineage = {"era", 1}, .view_roots = {root}}.encode();
}

/// As checkpoints hold it: the Erlang term [{n, [0, 9], {5, <<"u">>}}].
std::string sample_couchdb_position() {
  return from_hex("836c0000000168036400016e6c00000002610061096a680261056d00000001756a").value();
}

constexpr std::array<Kind, 11> kinds{{
    {use_record, [] { return sample_document_and_change()[0]; }},
    {[](std::string_view bytes) { decode_head("id", bytes).winner(); },
     [] { return sample_document_and_change()[0]; }},
    {[](std::string_view bytes) { decode_winner(bytes); }, [] { return sample_document_and_change()[0]; }},
    {[](std::string_view bytes) { decode_change(1, bytes).winner(); },
     [] { return sample_document_and_change()[1]; }},
    {[](std::string_view bytes) { decode_attachments(bytes); }, sample_body},
    {[](std::string_view bytes) { decode_local("_local/a", bytes); }, [] { return encode_local(200, "{}"); }},
    {[](std::string_view bytes) { decode_identity("db", bytes); },
     [] { return encode_identity({.space = 1, .instance = "i"}); }},
    {[](std::string_view bytes) { decode_state(bytes); }, [] { return encode_state({}); }},
    {use_page, sample_page},
    {[](std::string_view bytes) { IndexState::decode(bytes).bytes(); }, sample_index_state},
    {[](std::string_view bytes) { parse_feed_position("1-" + to_base64url(bytes)); },
     sample_couchdb_position},
}};

void run(std::string_view input) {
  const Kind& kind = kinds[take_choice(input) % kinds.size()];
  accepts({"corruption"}, [&] { kind.decode(input); });
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (size_t index = 0; index < kinds.size(); ++index)
    inputs.push_back(concat(static_cast<char>(index), kinds[index].sample()));
  return inputs;
}

}  // namespace

Target records_target() {
  return {
      "records", run, seeds, {"\xff\xff\xff\xff\x0f", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "\x80"}};
}

}  // namespace coppice::fuzz
