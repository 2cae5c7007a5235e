#include "engine/storage_check.hpp"

#include <catch2/catch.hpp>
#include <filesystem>
#include <set>

#include "engine/records.hpp"
#include "engine/storage.hpp"
#include "support/encoding.hpp"
#include "support/file.hpp"
#include "tests/engine/fixtures.hpp"
#include "tests/helpers/temp_folder.hpp"

using namespace coppice;

namespace {

/// Sequences: 1 "plain", 2 and 3 "torn", 4 "gone", 5 "small", 6 "large".
struct Sample {
  Sample() {
    save(*database, document_from(R"({"_id": "plain", "n": 1})"));
    replicate(*database, {.id = "torn", .revs = revs("2-b<a")});
    replicate(*database, {.id = "torn", .revs = revs("2-c<a")});
    replicate(*database, {.id = "gone", .revs = revs("2-d<a"), .deleted = true});
    save(*database, {.id = "small", .attachments = {{.name = "note", .content = memory_content("text")}}});
    save(*database, {.id = "large",
                     .attachments = {{.name = "film", .content = memory_content(std::string(50'000, 'x'))}}});
  }

  template <class Name>
  void put(KeyKind kind, Name name, std::optional<std::string> value) {
    const std::string key = make_key(database->identity().space, kind, name);
    WriteBatch batch;
    value ? batch.put(key, *value) : batch.erase(key);
    engine.storage().store->write(batch);
  }
  template <class Name>
  std::string get(KeyKind kind, Name name) {
    std::string value;
    REQUIRE(engine.storage().store->snapshot()->get(make_key(database->identity().space, kind, name), value));
    return value;
  }
  std::string blob_of(std::string_view id) const {
    return database->read().winner(id)->attachments.front().blob;
  }
  std::string large_file() const {
    return concat(engine.folder(), "/attachments/", database->identity().space, '/',
                  to_hex(blob_of("large")));
  }

  /// Each fault as "part" or "part id".
  std::set<std::string> faults() {
    CheckReport report;
    for (StorageCheck check(engine, database->identity()); check.step(report);) {
    }
    std::set<std::string> found;
    for (const Fault& fault : report.faults)
      found.insert(fault.id.empty() ? fault.part : fault.part + ' ' + fault.id);
    return found;
  }

  TempFolder folder;
  Engine engine{folder.path()};
  std::shared_ptr<DocumentStore> database = engine.create("db");
};

struct Damage {
  const char* name;
  void (*apply)(Sample&);
  std::set<std::string> expected;
};

constexpr std::nullopt_t erased = std::nullopt;

const Damage damages[] = {
    {"none", [](Sample&) {}, {}},
    {"a lost change row", [](Sample& s) { s.put(KeyKind::change, 4, erased); }, {"change gone"}},
    {"a stale change row",
     [](Sample& s) { s.put(KeyKind::change, 2, s.get(KeyKind::change, 3)); },
     {"change torn"}},
    {"a lost tree",
     [](Sample& s) { s.put(KeyKind::document, "gone", erased); },
     {"change gone", "body", "count"}},
    {"a cut tree", [](Sample& s) { s.put(KeyKind::document, "plain", "\x01"); }, {"tree plain"}},
    {"a lost losing body", [](Sample& s) { s.put(KeyKind::body, 2, erased); }, {"body torn", "count"}},
    {"a body that is not JSON",
     [](Sample& s) { s.put(KeyKind::body, 1, std::string("\0{\"n\":1,", 8)); },
     {"body plain"}},
    {"a conflict left out",
     [](Sample& s) { s.put(KeyKind::conflict, "torn", erased); },
     {"conflict_index torn"}},
    {"a conflict made up",
     [](Sample& s) { s.put(KeyKind::conflict, "plain", ""); },
     {"conflict_index plain"}},
    {"a changed attachment",
     [](Sample& s) { s.put(KeyKind::blob, s.blob_of("small"), "test"); },
     {"attachment small"}},
    {"a changed file",
     [](Sample& s) { replace_file_durably(s.large_file(), std::string(50'000, 'y')); },
     {"attachment large"}},
    {"a lost file", [](Sample& s) { std::filesystem::remove(s.large_file()); }, {"attachment large"}},
    {"a miscounted attachment",
     [](Sample& s) {
       s.put(KeyKind::blob_use, s.blob_of("small"), encode_blob_use({.count = 2, .size = 4}));
     },
     {"count"}},
    {"a wrong count",
     [](Sample& s) {
       DatabaseState state = s.database->state();
       ++state.doc_count;
       s.put(KeyKind::state, "", encode_state(state));
     },
     {"count"}},
};

}  // namespace

TEST_CASE("a check names each kind of damage, and nothing else", "[check]") {
  for (const Damage& damage : damages) {
    CAPTURE(damage.name);
    Sample sample;
    damage.apply(sample);
    CHECK(sample.faults() == damage.expected);
  }
}

TEST_CASE("edits, purges and a compaction during a check are no faults", "[check]") {
  Sample sample;
  CheckReport report;
  StorageCheck check(sample.engine, sample.database->identity());
  save(*sample.database, {.id = "large", .revs = sample.database->read().winner("large")->revs});
  sample.database->purge({{"torn", revs("2-b")}});
  sample.database->compact();
  while (check.step(report)) {
  }
  CHECK(report.fault_count == 0);
  CHECK(report.documents == 5);
  CHECK(sample.faults().empty());
}
