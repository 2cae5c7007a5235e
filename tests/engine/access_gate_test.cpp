#include "engine/access/access_gate.hpp"

#include <catch2/catch.hpp>

#include "engine/access/access_index.hpp"
#include "engine/engine.hpp"
#include "tests/engine/fixtures.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

Audience only(const std::string& principal) { return {.readers = {principal}, .writers = {principal}}; }

std::vector<std::string> ids_shown_to(const DocumentStore& database, std::string_view principal) {
  std::vector<std::string> ids;
  database.read().scan_access(principal, 0, database.state().update_seq, Direction::ascending,
                              [&](const AccessRow& row) { return !ids.emplace_back(row.id).empty(); });
  return ids;
}

TEST_CASE("a member's write under an outdated rule is judged and labelled anew", "[access]") {
  const TempFolder folder;
  Engine engine(folder.path());
  const auto database = engine.create("db");
  database->set_access({}, 1);
  const uint64_t old_rule = database->state().access_rule;
  database->set_access({}, 2);
  const WriteAccess by_admin{.rule = database->state().access_rule, .audiences = {only("user:clerk")}};
  const RevId taken = database->write({{.id = "taken"}}, WriteMode::edit, {.access = &by_admin}).front().rev;

  const bool is_removed = GENERATE(false, true);
  CAPTURE(is_removed);
  if (is_removed) database->set_access({}, 0);
  int renewals = 0;
  WriteAccess access{
      .rule = old_rule, .audiences = {2, only("role:old")}, .member = Principals{"user:nurse"}};
  access.renew = [&](std::span<Document> batch) {
    ++renewals;
    access.rule = database->state().access_rule;
    access.audiences.assign(is_removed ? 0 : batch.size(), only("role:new"));
  };
  const std::vector<WriteResult> results = database->write(
      {{.id = "fresh"}, {.id = "taken", .revs = {taken}}}, WriteMode::edit, {.access = &access});

  CHECK(renewals == 1);
  CHECK_FALSE(results[0].error);
  CHECK(results[0].rev.generation() == 1);
  CHECK((results[1].error ? results[1].error->name() : "none") == (is_removed ? "none" : "forbidden"));
  CHECK(ids_shown_to(*database, "role:old").empty());
  if (!is_removed) CHECK(ids_shown_to(*database, "role:new") == std::vector<std::string>{"fresh"});
}

}  // namespace
}  // namespace coppice
