#include "database/changes.hpp"

#include <atomic>
#include <catch2/catch.hpp>
#include <map>
#include <random>

#include "database/folder.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/temp_folder.hpp"

using namespace coppice;

TEST_CASE("a cursor ends with the latest revision of each match, whatever is written between its calls",
          "[changes]") {
  const std::string filter = GENERATE("ids", "selector");
  const unsigned seed = GENERATE(range(1U, 6U));
  CAPTURE(filter, seed);
  std::mt19937 random(seed);
  const TempFolder temp;
  Folder folder(temp.path());
  const Database database = folder.create("db");

  std::map<std::string, RevId> latest;
  const auto edit = [&](size_t count) {
    std::vector<Document> documents;
    for (size_t i = 0; i < count; ++i) {
      Document& document = documents.emplace_back(Document{.id = concat(random() % 400)});
      if (latest.contains(document.id)) document.revs = {latest[document.id]};
    }
    for (const WriteResult& result : database.write(std::move(documents))) {
      if (!result.error) latest[result.id] = result.rev;
    }
  };
  edit(1000);

  std::vector<std::string> wanted;
  for (int id = 0; id < 400; id += 20) wanted.push_back(concat(id));
  ChangesOptions options{.filter = IdsFilter{wanted}};
  if (filter == "selector") options.filter = Selector(json_object({{"_id", json_object({{"$in", wanted}})}}));
  ChangesCursor cursor(database, options);

  std::map<std::string, RevId> seen;
  Sequence previous = 0;
  for (int call = 0; call < 10 || !cursor.is_caught_up(); ++call) {
    if (call < 10) edit(random() % 200);
    for (const Change& row : cursor.next(2).rows) {
      CHECK(std::exchange(previous, row.sequence) < row.sequence);
      seen[row.id] = row.revisions.front().id;
    }
  }
  std::erase_if(latest, [](const auto& entry) { return std::stoi(entry.first) % 20 != 0; });
  CHECK(seen == latest);
  CHECK(cursor.position() == database.store().state().update_seq);
}

TEST_CASE("a cursor is woken by its own database alone", "[changes]") {
  const TempFolder temp;
  Folder folder(temp.path());
  ChangesCursor cursor(folder.create("mine"), {});
  std::atomic<int> wakes = 0;
  const Subscription subscription = cursor.watch([&] { ++wakes; });

  folder.create("other").put({.id = "a"});
  folder.remove("other");
  CHECK(wakes == 0);
  folder.remove("mine");
  CHECK(wakes > 0);
  CHECK(error_of([&] { cursor.next(); }) == "not_found");
}
