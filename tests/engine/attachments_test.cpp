#include <catch2/catch.hpp>
#include <filesystem>

#include "engine/engine.hpp"
#include "support/encoding.hpp"
#include "support/file.hpp"
#include "support/random.hpp"
#include "tests/engine/fixtures.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

struct Attachments {
  TempFolder folder;
  Engine engine{folder.path(), {.compaction_delay_ms = 0}};
  std::shared_ptr<DocumentStore> held = engine.create("db");
  DocumentStore& db = *held;
  std::string blob_folder = concat(folder.path(), "/attachments/", db.identity().space);

  std::string bytes_of(std::string_view id) const {
    const DocumentReader reader = db.read();
    return reader.open_attachment(reader.winner(id)->attachments.at(0))->read_all();
  }
  ptrdiff_t file_count() const {
    std::error_code absent;
    return std::distance(std::filesystem::directory_iterator(blob_folder, absent), {});
  }
};

std::vector<Attachment> file(std::string bytes, std::optional<uint64_t> revpos = {}) {
  return {
      {.name = "f", .digest = "md5-a claim", .revpos = revpos, .content = memory_content(std::move(bytes))}};
}

std::vector<Attachment> stub(std::optional<uint64_t> revpos = {}) {
  return {{.name = "f", .revpos = revpos}};
}

TEST_CASE_METHOD(Attachments, "content is stored once, and goes when no revision has it", "[attachments]") {
  const size_t size = GENERATE(0, 100, 200'000);
  const std::string bytes = random_bytes(size);
  const RevId a = save(db, {.id = "a", .attachments = file(bytes)});
  const RevId b = save(db, {.id = "b", .attachments = file(bytes)});
  CHECK(db.state().attachment_bytes == size);
  CHECK(file_count() == (size > 100 ? 1 : 0));

  save(db, {.id = "a", .revs = {a}, .deleted = true});
  const RevId kept = save(db, {.id = "b", .revs = {b}, .attachments = stub()});
  db.compact();
  CHECK((bytes_of("b") == bytes));

  save(db, {.id = "b", .revs = {kept}});
  db.compact();
  CHECK(db.state().attachment_bytes == 0);
  CHECK(file_count() == 0);
}

TEST_CASE_METHOD(Attachments, "a claimed digest is recomputed, and names no storage", "[attachments]") {
  replicate(db, {.id = "a", .revs = revs("5-e"), .attachments = file("a", 2)});
  replicate(db, {.id = "b", .revs = revs("5-e"), .attachments = file("b")});
  CHECK(db.read().winner("a")->attachments[0].digest == "md5-DMF1ucDxtqgxw5niaXcmYQ==");
  CHECK(db.read().winner("a")->attachments[0].revpos.value() == 2);
  CHECK(db.read().winner("b")->attachments[0].revpos.value() == 0);
  CHECK(bytes_of("b") == "b");

  save(db, {.id = "b", .revs = revs("5-e"), .attachments = file("c", 0)});
  CHECK(db.read().winner("b")->attachments[0].revpos.value() == 6);
}

TEST_CASE_METHOD(Attachments, "a stub resolves against the ancestor, not the winner", "[attachments]") {
  replicate(db, {.id = "a", .revs = revs("2-z<r"), .attachments = file("winner", 2)});
  replicate(db, {.id = "a", .revs = revs("2-a<r"), .attachments = file("loser", 2)});
  replicate(db, {.id = "a", .revs = revs("3-t<a<r"), .deleted = true});
  replicate(db, {.id = "a", .revs = revs("5-c<b<t<a<r"), .attachments = stub(2)});
  CHECK(bytes_of("a") == "loser");
}

TEST_CASE_METHOD(Attachments, "a stub that does not resolve fails the whole batch", "[attachments]") {
  replicate(db, {.id = "a", .revs = revs("1-r"), .attachments = file("x", 1)});
  const DatabaseState before = db.state();
  CHECK(error_of([&] {
          db.write({{.id = "neighbour", .revs = revs("1-n"), .attachments = file("y")},
                    {.id = "a", .revs = revs("2-b<r"), .attachments = stub(7)}},
                   WriteMode::replicate);
        }) == "missing_stub");
  CHECK(error_of([&] { save(db, {.id = "new", .attachments = stub()}); }) == "missing_stub");
  CHECK(db.read().state() == before);
  CHECK_FALSE(db.read().record("neighbour"));
}

TEST_CASE_METHOD(Attachments, "compaction drops old bodies and stray files, and keeps every leaf",
                 "[compaction]") {
  const RevId first = save(db, {.id = "a", .attachments = file(random_bytes(50'000))});
  replicate(db, {.id = "a", .revs = {RevId(2, "x"), first}, .body = R"({"side":"x"})"});
  replicate(db, {.id = "a", .revs = {RevId(2, "y"), first}, .deleted = true, .body = R"({"side":"y"})"});
  replace_file_durably(blob_folder + "/abcd", "left by a crash");
  const Sequence sequence = db.state().update_seq;
  db.compact();

  const DocumentReader reader = db.read();
  const RevTree tree = reader.record("a")->tree;
  CHECK(tree.find(first)->body == 0);
  const std::vector<RevisionRef> leaves = {{"a", tree.leaves()[0]}, {"a", tree.leaves()[1]}};
  CHECK(reader.load(leaves)[1].body == R"({"side":"y"})");
  CHECK(db.state().body_count == 2);
  CHECK(db.state().update_seq == sequence);
  CHECK(file_count() == 0);
}

TEST_CASE_METHOD(Attachments, "compaction runs by itself", "[compaction]") {
  const RevId first = save(db, {.id = "a", .attachments = file(random_bytes(2'000'000))});
  save(db, {.id = "a", .revs = {first}, .deleted = true});
  CHECK(eventually([&] { return file_count() == 0 && db.state().body_count == 1; }));
}

TEST_CASE_METHOD(Attachments, "compaction gives the space back", "[compaction]") {
  std::vector<Document> documents(100);
  for (int round = 0; round < 10; ++round) {
    for (size_t index = 0; index < documents.size(); ++index) {
      documents[index].id = concat(index);
      documents[index].body = concat(R"({"noise":")", to_hex(random_bytes(2000)), R"("})");
    }
    const auto results = db.write(documents, WriteMode::edit);
    for (size_t index = 0; index < documents.size(); ++index) documents[index].revs = {results[index].rev};
  }
  db.compact();
  CHECK(db.disk_size() < 600'000);
}

TEST_CASE_METHOD(Attachments, "a deleted database refuses writes, and its name starts afresh", "[engine]") {
  save(db, {.id = "a", .attachments = file(random_bytes(50'000))});
  int notices = 0;
  const Subscription subscription = db.watch([&] { ++notices; });
  engine.remove("db");
  CHECK(notices == 1);
  CHECK(error_of([&] { save(db, {.id = "b"}); }) == "not_found");

  const auto again = engine.create("db");
  CHECK(again->identity().instance != db.identity().instance);
  CHECK_FALSE(again->read().winner("a"));
  CHECK(error_of([&] { engine.create("db"); }) == "file_exists");
  CHECK(eventually([&] { return !std::filesystem::exists(blob_folder); }));
}

}  // namespace
}  // namespace coppice
