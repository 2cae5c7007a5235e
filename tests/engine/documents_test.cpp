#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "engine/engine.hpp"
#include "tests/engine/fixtures.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

struct OneDatabase {
  TempFolder folder;
  Engine engine{folder.path()};
  std::shared_ptr<DocumentStore> held = engine.create("db");
  DocumentStore& db = *held;

  std::string refusal(const Document& document) {
    return error_of([&] { save(db, document); });
  }
};

TEST_CASE("the underscore fields are split from the body", "[document]") {
  const Document document = document_from(
      R"({"a":1,"_id":"x\u0000y","b":[2],"c":3,"_conflicts":[],"_rev":"9-z","_revisions":{"start":2,"ids":["b","a"]},"_deleted":true})");
  CHECK(document.id == std::string("x\0y", 3));
  CHECK(document.body == R"({"a":1,"b":[2],"c":3})");
  CHECK(
      document_json(document, {.revisions = true}).text() ==
      R"({"_id":"x\u0000y","_rev":"2-b","a":1,"b":[2],"c":3,"_deleted":true,"_revisions":{"start":2,"ids":["b","a"]}})");
  CHECK(document_from(R"({"_id":".."})").body == "{}");

  const std::map<std::string, std::string> refused = {
      {"[]", "bad_request"},
      {R"({"_x":1})", "doc_validation"},
      {R"({"_id":"_x"})", "illegal_docid"},
      {R"({"_id":1})", "illegal_docid"},
      {R"({"_rev":"one"})", "bad_request"},
      {R"({"_deleted":1})", "doc_validation"},
      {R"({"_revisions":{"start":1,"ids":["a","b","c"]}})", "doc_validation"},
      {R"({"_attachments":{"a":{"data":"!"}}})", "bad_request"}};
  for (const auto& entry : refused) CHECK(error_of([&] { document_from(entry.first); }) == entry.second);
}

TEST_CASE_METHOD(OneDatabase, "an edit must name a leaf", "[documents]") {
  const RevId first = save(db, {.id = "a"});
  const RevId second = save(db, {.id = "a", .revs = {first}, .body = R"({"n":1.0})"});
  CHECK(refusal({.id = "a"}) == "conflict");
  CHECK(refusal({.id = "a", .revs = {first}}) == "conflict");
  CHECK(refusal({.id = "a", .revs = revs("2-unknown")}) == "conflict");
  CHECK(db.read().winner("a")->rev() == second);
  CHECK(db.read().winner("a")->body == R"({"n":1.0})");
  CHECK(save(db, {.id = "new", .revs = revs("3-abc")}).generation() == 4);
}

TEST_CASE_METHOD(OneDatabase, "equal edits share an id, and different ones never do", "[documents]") {
  const auto attached = [](const char* name, const char* type, const char* bytes) {
    return std::vector<Attachment>{{.name = name, .content_type = type, .content = memory_content(bytes)}};
  };
  const std::vector<Document> edits = {{},
                                       {.body = R"({"a":1})"},
                                       {.deleted = true},
                                       {.revs = revs("0-p")},
                                       {.attachments = attached("f", "a/b", "x")},
                                       {.attachments = attached("g", "a/b", "x")},
                                       {.attachments = attached("f", "a/c", "x")},
                                       {.attachments = attached("f", "a/b", "y")}};
  const auto other = engine.create("other");
  std::set<RevId> seen;
  for (Document edit : edits) {
    edit.id = concat(seen.size());
    const RevId rev = save(db, edit);
    CHECK(rev == save(*other, edit));
    CHECK(seen.insert(rev).second);
  }
}

TEST_CASE_METHOD(OneDatabase, "each entry of a batch sees those before it", "[documents]") {
  const auto created = db.write({{.id = "a"}, {.id = "a", .body = R"({"n":2})"}}, WriteMode::edit);
  CHECK_FALSE(created[0].error);
  CHECK(created[1].error->name() == "conflict");

  db.write({{.id = "b", .revs = revs("2-a<r")}, {.id = "b", .revs = revs("2-b<r")}}, WriteMode::replicate);
  CHECK(db.read().record("b")->tree.leaves().size() == 2);
  CHECK(db.read().changes(0, 10).size() == 2);
}

TEST_CASE_METHOD(OneDatabase, "a deleted document is made again on top of its winning tombstone",
                 "[documents]") {
  replicate(db, {.id = "a", .revs = revs("3-a<b<c"), .deleted = true, .body = R"({"kept":true})"});
  replicate(db, {.id = "a", .revs = revs("2-z<c"), .deleted = true});
  if (GENERATE(false, true)) db.compact();

  CHECK(db.read().winner("a")->body == R"({"kept":true})");
  CHECK(refusal({.id = "a", .revs = revs("3-a")}) == "conflict");
  CHECK(save(db, {.id = "a"}).generation() == 4);
  CHECK(db.state().doc_count == 1);
  CHECK(db.state().deleted_count == 0);
}

TEST_CASE_METHOD(OneDatabase, "a replay makes no change row, but a loser or a joined root does",
                 "[documents]") {
  replicate(db, {.id = "a", .revs = revs("4-d"), .body = R"({"v":1})"});
  replicate(db, {.id = "a", .revs = revs("4-d"), .body = R"({"v":2})"});
  CHECK(db.state().update_seq == 1);

  replicate(db, {.id = "a", .revs = revs("2-b<a")});
  CHECK(db.read().changes(1, 10).at(0).winner().id.str() == "4-d");
  replicate(db, {.id = "a", .revs = revs("4-d<c<b<a")});
  CHECK(db.read().changes(2, 10).at(0).leaves.size() == 1);
  CHECK(db.read().winner("a")->body == R"({"v":1})");
}

TEST_CASE_METHOD(OneDatabase, "local documents count their revisions, and never conflict", "[documents]") {
  CHECK(save(db, {.id = "_local/a"}).str() == "0-1");
  CHECK(save(db, {.id = "_local/a"}).str() == "0-1");
  CHECK(save(db, {.id = "_local/a", .revs = revs("0-7")}).str() == "0-8");
  CHECK(db.read().local("_local/a")->rev().str() == "0-8");
  CHECK(db.state().update_seq == 0);
  save(db, {.id = "_local/a", .deleted = true});
  CHECK_FALSE(db.read().local("_local/a"));
}

TEST_CASE_METHOD(OneDatabase, "purging leaves no trace but the log that indexes follow", "[documents]") {
  db.set_purged_infos_limit(2);
  replicate(db, {.id = "a", .revs = revs("1-x")});
  replicate(db, {.id = "a", .revs = revs("1-y")});
  db.purge({{"a", revs("1-y")}});
  CHECK(db.read().changes(2, 10).at(0).winner().id.str() == "1-x");
  db.purge({{"a", revs("1-x")}, {"unknown", revs("1-x")}});

  CHECK_FALSE(db.read().record("a"));
  CHECK(db.read().changes(0, 10).empty());
  CHECK(db.state().doc_count + db.state().body_bytes == 0);
  CHECK(db.read().purged_since(1).value() == std::vector<std::string>{"a", ""});
  CHECK_FALSE(db.read().purged_since(0).has_value());
}

TEST_CASE_METHOD(OneDatabase, "concurrent increments lose none, and a follower skips no change",
                 "[documents]") {
  constexpr int writers = 8;
  constexpr int rounds = 40;
  save(db, {.id = "counter", .body = R"({"n":0})"});
  std::vector<std::jthread> threads;
  for (int writer = 0; writer < writers; ++writer) {
    threads.emplace_back([&, writer] {
      for (int done = 0; done < rounds;) {
        Document counter = *db.read().winner("counter");
        counter.body = concat(R"({"n":)", *JsonView::trusted(counter.body)["n"].integer() + 1, '}');
        if (db.write({counter}, WriteMode::edit).front().error) continue;
        save(db, {.id = concat(writer, '/', done++)});
      }
    });
  }
  std::set<std::string> followed;
  for (Sequence since = 0; since < 1 + 2 * writers * rounds; std::this_thread::yield()) {
    for (const DocumentHead& head : db.read().changes(since, 1000)) {
      followed.insert(head.id);
      since = head.sequence;
    }
  }
  threads.clear();
  CHECK(followed.size() == 1 + writers * rounds);
  CHECK(db.read().winner("counter")->body == concat(R"({"n":)", writers * rounds, '}'));
}

TEST_CASE("no stored id is taken for a new one, as a database grows and after it reopens", "[documents]") {
  const TempFolder folder;
  size_t count = 0;
  for (int start = 0; start < 2; ++start) {
    Engine engine(folder.path());
    const auto db = start == 0 ? engine.create("db") : engine.find("db");
    for (int batch = 0; batch < 40; ++batch) {
      std::vector<Document> fresh(500);
      for (Document& document : fresh) document = {.id = concat(count++), .deleted = count % 7 == 0};
      db->write(fresh, WriteMode::edit);
      // Refused for a live document and for a tombstone alike, but accepted for an id that seems new.
      std::vector<Document> again;
      for (size_t id = batch; id < count; id += 40) again.push_back({.id = concat(id), .deleted = true});
      db->write(again, WriteMode::edit);
      REQUIRE(db->state().update_seq == count);
    }
  }
}

void edit_at_random(DocumentStore& db, std::mt19937& random, size_t count) {
  std::vector<Document> edits;
  for (size_t edit = 0; edit < count; ++edit) {
    Document document{.id = concat(random() % 3000), .deleted = random() % 3 == 0};
    if (const auto winner = db.read().winner(document.id); winner && !winner->deleted)
      document.revs = winner->revs;
    if (!document.revs.empty() && random() % 100 == 0) db.purge({{document.id, document.revs}});
    edits.push_back(document);
  }
  db.write(edits, WriteMode::edit);
}

TEST_CASE_METHOD(OneDatabase, "offsets and pending counts equal a scan, through random edits",
                 "[documents]") {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    CAPTURE(round);
    edit_at_random(db, random, round % 20 == 0 ? 1500 : random() % 10);
    const Sequence since = random() % db.state().update_seq;
    REQUIRE(db.count_changes_after(since) == db.read().changes(since, SIZE_MAX).size());

    IdRange range{.direction = random() % 2 == 0 ? Direction::ascending : Direction::descending};
    const std::vector<DocumentHead> all = db.read().list(range, SIZE_MAX);
    REQUIRE(all.size() == db.state().doc_count);
    (range.direction == Direction::ascending ? range.begin : range.end) = concat(random() % 3000);
    const size_t skip = random() % 400;
    const size_t offset = std::min(all.size(), all.size() - db.read().list(range, SIZE_MAX).size() + skip);

    const ListingStart start = db.start_listing(range, skip);
    const std::vector<DocumentHead> rest = start.reader.list(start.range, SIZE_MAX);
    REQUIRE(start.offset == offset);
    REQUIRE(rest.size() == all.size() - offset);
  }
}

TEST_CASE_METHOD(OneDatabase, "bodies are loaded in the order asked, near or far apart", "[documents]") {
  std::vector<Document> documents;
  for (int n = 0; n < 500; ++n) documents.push_back({.id = concat(n), .body = concat(R"({"n":)", n, '}')});
  db.write(documents, WriteMode::edit);
  const DocumentReader reader = db.read();
  const std::vector<DocumentHead> all = reader.changes(0, 500);
  std::vector<DocumentHead> wanted;
  for (const size_t n : {499, 7, 3, 3, 9, 12, 1, 20, 250, 25}) wanted.push_back(all[n]);

  const std::vector<Document> loaded = reader.load_winners(wanted);
  for (size_t index = 0; index < wanted.size(); ++index)
    CHECK(loaded[index].body == concat(R"({"n":)", wanted[index].id, '}'));
}

}  // namespace
}  // namespace coppice
