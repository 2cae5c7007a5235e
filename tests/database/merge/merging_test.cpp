#include <catch2/catch.hpp>
#include <cstdlib>

#include "database/conflicts.hpp"
#include "database/merge/settle.hpp"
#include "engine/revision_ids.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "tests/database/merge/replicas.hpp"
#include "tests/database/merge/simulation.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/seeds.hpp"
#include "tests/helpers/temp_folder.hpp"

using namespace coppice;
using Reason = Obstacle::Reason;

namespace {

const Document counter_rule{
    .id = "_design/merge",
    .body = R"({"merge":[{"selector":{"n":{"$exists":true}},"fields":{"n":"counter"}}]})"};

/// A revision of "doc" as a peer would send it.
Document revision(std::initializer_list<std::string_view> revs, std::string body, std::string id = "doc") {
  Document document{.id = std::move(id), .body = std::move(body)};
  for (const std::string_view rev : revs) document.revs.push_back(RevId::parse(rev));
  return document;
}

const Document base = revision({"1-a"}, R"({"n":10})");
const Document loser = revision({"2-b", "1-a"}, R"({"n":11})");
const Document winner = revision({"2-c", "1-a"}, R"({"n":15})");

void receive(const Database& database, std::vector<Document> documents) {
  for (const WriteResult& result : database.write(std::move(documents), WriteMode::replicate))
    REQUIRE_FALSE(result.error);
}

RevId edit(const Database& database, std::string body) {
  const auto old = database.store().read().winner("doc");
  return database.put({.id = "doc",
                       .revs = old && !old->deleted ? old->revs : std::vector<RevId>(),
                       .body = std::move(body)});
}

using Texts = std::vector<std::string>;

Texts live_bodies(const Database& database) {
  Texts bodies;
  for (const Document& leaf : live_leaves_of(database, "doc")) bodies.push_back(leaf.body);
  return bodies;
}

Obstacle obstacle(const Database& database) { return read_conflict(database, "doc").summary.obstacle; }

struct Replicas {
  TempFolder temp;
  Folder folder{temp.path(), unsynced_folder()};
  Database plain = folder.create("plain");
  Database one = with_rule("one");
  Database other = with_rule("other");

  Database with_rule(std::string_view name) {
    Database database = folder.create(name);
    database.put(counter_rule);
    return database;
  }
};

}  // namespace

TEST_CASE("simulated replicas converge, and lose or repeat no edit", "[simulation]") {
  const Seeds seeds(400);
  MergeSimulation simulation;
  for (uint64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    CAPTURE(seed);
    if (const std::string fault = simulation.run(seed); !fault.empty()) FAIL(fault);
  }
  const MergeSimulation::Totals& totals = simulation.totals();
  CHECK(totals.merges >= seeds.count);
  CHECK(totals.bases_fetched >= seeds.count / 100);
  CHECK(totals.resolved_by_hand >= seeds.count / 100);
  CHECK(totals.ended_in_conflict >= seeds.count / 100);
}

TEST_CASE_METHOD(Replicas,
                 "replicas that merge on their own make the same revisions, whose ids carry the graph",
                 "[merge]") {
  receive(one, {base, loser, winner});
  for (const Document& document : {base, winner, loser}) receive(other, {document});

  const std::vector<Document> leaves = leaves_of(one, "doc");
  REQUIRE(leaves.size() == 2);
  CHECK(revs_of(leaves) == revs_of(leaves_of(other, "doc")));
  CHECK(leaves[0].body == R"({"n":16})");
  CHECK(leaves[1].deleted);
  CHECK(leaves[1].body == loser.body);
  CHECK(one.store().state().conflict_count == 0);

  const auto hash = [](const std::string& text) { return to_hex(digest(DigestKind::sha256, text)); };
  const std::string merge = leaves[0].rev().str().substr(2);
  const std::string tombstone = leaves[1].rev().str().substr(2);
  CHECK(merge.substr(0, 12) == hash("2-b").substr(0, 12));
  CHECK(merge.substr(24) == hash("merge2-c" + merge.substr(0, 24)).substr(0, 8));
  CHECK(tombstone.substr(24) == hash("tomb2-b" + tombstone.substr(0, 24)).substr(0, 8));
}

TEST_CASE_METHOD(Replicas, "equal edits are one revision, except under a counter", "[merge]") {
  CHECK(edit(one, R"({"a":1})") == edit(other, R"({"a":1})"));
  CHECK(edit(one, R"({"n":1})") != edit(other, R"({"n":1})"));
  receive(one, leaves_of(other, "doc"));
  CHECK(live_bodies(one) == Texts{R"({"n":2})"});
}

TEST_CASE_METHOD(Replicas,
                 "a document made again starts from nothing, and the edit that beat the delete stays whole",
                 "[merge]") {
  receive(one, {base});
  one.put({.id = "doc", .revs = base.revs, .deleted = true});
  edit(one, R"({"n":1})");
  receive(one, {loser});
  CHECK(live_bodies(one) == Texts{R"({"n":12})"});
}

TEST_CASE_METHOD(Replicas, "a merge whose second parent is unknown waits for it", "[merge]") {
  receive(one, {base, loser, winner});
  const std::vector<Document> leaves = leaves_of(one, "doc");
  receive(other, {base, leaves[0], revision({"3-d", "2-b", "1-a"}, R"({"n":12})"),
                  revision({"2-e", "1-a"}, R"({"n":110})")});
  CHECK(obstacle(other).reason == Reason::missing_base);
  receive(other, {loser});
  CHECK(live_bodies(other) == Texts{R"({"n":117})"});

  const Database third = with_rule("third");
  receive(third, {base, leaves[0], revision({"2-e", "1-a"}, R"({"n":110})")});
  CHECK(obstacle(third).reason == Reason::missing_history);
  receive(third, {leaves[1]});
  CHECK(live_bodies(third) == Texts{R"({"n":116})"});
}

TEST_CASE_METHOD(Replicas, "a base is never guessed, and takes a body only under a rule and after validation",
                 "[merge]") {
  for (const Database& database : {one, plain}) receive(database, {loser, winner});
  CHECK(obstacle(one).missing == base.revs);
  CHECK(settle_page(one).missing_bases.at(0).revs == base.revs);

  one.put(
      {.id = "_design/check",
       .body = R"({"validate_doc_update":"function (doc) { if (doc.n < 0) throw {forbidden: 'no'}; }"})"});
  CHECK(error_of([&] { one.put(revision({"1-a"}, R"({"n":-1000})"), WriteMode::replicate); }) == "forbidden");
  const DatabaseState before = plain.store().state();
  for (const Database& database : {one, plain}) receive(database, {base});
  CHECK(live_bodies(one) == Texts{R"({"n":16})"});
  CHECK(plain.store().state() == before);
  CHECK(obstacle(plain).reason == Reason::no_rule);
}

TEST_CASE_METHOD(Replicas,
                 "compaction keeps a hundred generations of bodies, for documents under a rule alone",
                 "[merge]") {
  std::vector<RevId> revs;
  for (int count = 0; count < 103; ++count) revs.push_back(edit(one, concat(R"({"n":)", count, "}")));
  const RevId uncovered = one.put({.id = "uncovered"});
  one.put({.id = "uncovered", .revs = {uncovered}});
  one.store().compact();
  CHECK(one.get("doc", revs[2]).document.body == R"({"n":2})");
  CHECK(error_of([&] { one.get("doc", revs[1]); }) == "not_found");
  CHECK(error_of([&] { one.get("uncovered", uncovered); }) == "not_found");
}

TEST_CASE_METHOD(Replicas, "a refused merge or tombstone closes neither side, until the validator allows it",
                 "[merge]") {
  const std::string condition = GENERATE("doc.n > 15", "doc._deleted");
  const std::string function = "function (doc) { if (" + condition + ") throw {forbidden: 'not so'}; }";
  const RevId check =
      one.put({.id = "_design/check", .body = json_object({{"validate_doc_update", function}}).text()});
  receive(one, {base, loser, winner});
  CHECK(revs_of(leaves_of(one, "doc")) == revs_of({winner, loser}));
  CHECK(obstacle(one).message == "forbidden: not so");
  one.put({.id = "_design/check", .revs = {check}, .deleted = true});
  CHECK(live_bodies(one) == Texts{R"({"n":16})"});
}

TEST_CASE_METHOD(Replicas, "a late rule settles more conflicts than fit in a page", "[merge]") {
  std::vector<Document> documents;
  for (int number = 0; number < 2100; ++number) {
    for (const Document& document : {base, loser, winner})
      documents.emplace_back(document).id = concat("doc", number);
  }
  plain.write(std::move(documents), WriteMode::replicate);
  CHECK(list_conflicts(plain).total == 2100);
  plain.put(counter_rule);
  CHECK(eventually([&] { return list_conflicts(plain).total == 0; }));
  CHECK(plain.get("doc999").document.body == R"({"n":16})");
}

TEST_CASE_METHOD(Replicas, "hundreds of leaves merge, past one that clashes", "[merge]") {
  std::vector<Document> documents{revision({"1-a"}, R"({"n":0,"a":0})"),
                                  revision({"2-z", "1-a"}, R"({"n":0,"a":2})")};
  for (int number = 0; number < 300; ++number)
    documents.push_back(revision({concat("2-", number), "1-a"}, R"({"n":1,"a":1})"));
  receive(one, documents);
  CHECK(live_bodies(one) == Texts{R"({"n":300,"a":1})", R"({"n":0,"a":2})"});
}

TEST_CASE("a merge that a crash cut off is made after the next start", "[merge]") {
  const TempFolder temp;
  {
    Folder folder(temp.path(), unsynced_folder());
    const Database database = folder.create("db");
    database.put(counter_rule);
    database.store().write({base, loser, winner}, WriteMode::replicate);
    REQUIRE(live_bodies(database).size() == 2);
  }
  Folder folder(temp.path(), unsynced_folder());
  CHECK(eventually([&] { return live_bodies(folder.open("db")) == Texts{R"({"n":16})"}; }));
}

TEST_CASE_METHOD(Replicas, "a choice made by hand outlasts another replica's merge of the same leaves",
                 "[merge]") {
  for (const Database& database : {one, plain}) receive(database, {base, loser, winner});
  resolve_conflict(plain, "doc", {.revs = revs_of({loser, winner}), .content = {.body = R"({"n":0})"}});
  receive(one, leaves_of(plain, "doc"));
  CHECK(live_bodies(one) == Texts{R"({"n":0})"});
}

TEST_CASE_METHOD(Replicas, "two equal choices are one revision, and two that differ stay a conflict",
                 "[merge]") {
  const std::vector<Document> sides{revision({"2-b", "1-a"}, R"({"n":10,"a":1})"),
                                    revision({"2-c", "1-a"}, R"({"n":10,"a":2})")};
  const auto choose = [&](const Database& database, size_t side) {
    receive(database, {base, sides[0], sides[1]});
    return resolve_conflict(database, "doc", {.revs = revs_of(sides), .pick = sides[side].rev()});
  };
  CHECK(choose(plain, 0) == choose(folder.create("second"), 0));
  choose(one, 1);
  receive(one, leaves_of(plain, "doc"));
  CHECK(obstacle(one).fields == Texts{"a"});
}

TEST_CASE_METHOD(Replicas, "a conditional write spares a document that has changed, or saves nothing at all",
                 "[engine]") {
  DocumentStore& store = plain.store();
  store.write({base}, WriteMode::replicate);
  const ExpectedState read{"doc", store.read().record("doc")->sequence};
  store.write({loser}, WriteMode::replicate);

  const DatabaseState before = store.state();
  CHECK(error_of([&] {
          store.write({{.id = "new"}}, WriteMode::edit, {.expected = {read}, .all_or_nothing = true});
        }) == "conflict");
  CHECK(error_of([&] {
          store.write({{.id = "new"}, {.id = "doc"}}, WriteMode::edit, {.all_or_nothing = true});
        }) == "conflict");
  CHECK(store.state() == before);

  const auto results = store.write({winner, revision({"1-a"}, "{}", "new")}, WriteMode::replicate,
                                   {.expected = {read, {"new", 0}}});
  CHECK(results[0].error);
  CHECK_FALSE(results[1].error);
  CHECK(revs_of(leaves_of(plain, "doc")) == revs_of({loser}));
}
