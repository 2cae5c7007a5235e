// Each line is a replicated revision of one document, as JSON. They are merged into one tree.
#include <algorithm>

#include "engine/document_json.hpp"
#include "engine/rev_tree.hpp"
#include "support/bytes.hpp"
#include "support/text.hpp"
#include "tests/fuzz/target.hpp"

namespace coppice::fuzz {
namespace {

std::optional<Document> read_revision(std::string_view line) {
  Json json;
  Document document;
  if (!accepts({"bad_request"}, [&] { json = Json::parse(line); })) return std::nullopt;
  require(Json::parse(json.text()) == json, "normal form parses as itself");
  if (!accepts({"bad_request", "doc_validation", "illegal_docid"},
               [&] { document = parse_document(json); }) ||
      document.revs.empty())
    return std::nullopt;

  document.id = "id";
  const Json written = document_json(document, {.revisions = true, .attachments = AttachmentForm::base64});
  const Document again = parse_document(Json::parse(written.text()));
  require(again.revs == document.revs && again.body == document.body && again.deleted == document.deleted &&
              again.attachments.size() == document.attachments.size(),
          "a document reads back as it was written");
  require(RevId::parse(document.rev().str()) == document.rev(), "a revision's text names it");
  return document;
}

void check_encoding(const RevTree& tree) {
  std::string bytes;
  tree.encode(bytes);
  ByteReader reader(bytes);
  const RevTree decoded = RevTree::decode(reader);
  require(reader.empty() && decoded.size() == tree.size() && decoded.leaves() == tree.leaves(),
          "a tree decodes as it was encoded");
  for (const Revision& leaf : tree.leaves())
    require(decoded.history(leaf.id).size() == tree.history(leaf.id).size(), "encoding keeps every history");
}

void run(std::string_view input) {
  const uint64_t limit = take_choice(input) % 8 + 1;
  RevTree tree;
  Sequence sequence = 0;
  for (const std::string_view line : split(input, '\n')) {
    const std::optional<Document> document = read_revision(line);
    if (!document) continue;
    const RevPath path{document->revs, document->deleted, ++sequence};
    tree.merge(path, limit);
    require(tree.find(document->rev()) != nullptr, "a merge keeps its revision");
    require(!tree.merge(path, limit).changed, "a replay changes nothing");
    const std::vector<Revision> leaves = tree.leaves();
    tree.stem(limit);
    require(tree.leaves() == leaves, "stemming keeps every leaf");
  }
  if (tree.empty()) return;
  check_encoding(tree);
  const RevId winner = tree.winner().id;
  tree.purge({&winner, 1});
  require(tree.find(winner) == nullptr, "a purge removes its leaf");
  if (!tree.empty()) check_encoding(tree);
}

std::vector<std::string> seeds() {
  std::string wide = "7";
  for (int branch = 0; branch < 14; ++branch)
    wide += concat(R"({"_revisions":{"start":3,"ids":[")", branch, R"(",")", branch % 4, R"(","r"]}})", '\n');
  return {wide,
          R"(2{"_revisions":{"start":2,"ids":["b","a"]},"n":1.0,"n":{"é":"\t\u00e9"}}
{"_rev":"4-d","_deleted":true}
{"_revisions":{"start":4,"ids":["d","c","b","a"]}})",
          R"(5{"_id":"a","_rev":"1-0123456789abcdef0123456789ABCDEF","_conflicts":[],"list":[1,[2e3],null]}
{"_rev":"2-x","_attachments":{"a":{"data":"aGk=","content_type":"a/b"},"b":{"stub":true,"revpos":1}}})"};
}

}  // namespace

Target revisions_target() { return {"revisions", run, seeds, json_words_and(R"("1-a" "a", "b",)")}; }

}  // namespace coppice::fuzz
