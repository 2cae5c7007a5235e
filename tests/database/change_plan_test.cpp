#include "database/change_plan.hpp"

#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "database/changes.hpp"
#include "database/folder.hpp"
#include "database/mango_indexes.hpp"
#include "tests/helpers/temp_folder.hpp"
#include "views/index/index_set.hpp"

namespace coppice {
namespace {

/// A database with two indexes, and everything that an index of winners leaves out.
class Awkward {
 public:
  explicit Awkward(unsigned seed) : random_(seed) {
    for (const char* index : {R"({"index":{"fields":["a"]}})", R"({"index":{"fields":["b","a"]}})"})
      create_mango_index(database, mango::IndexRequest::parse(Json::parse(index)));
    std::vector<Document> documents;
    for (size_t number = 0; number < document_count; ++number)
      documents.push_back({.id = concat(number), .revs = {RevId::parse("1-a")}, .body = body()});
    database.write(std::move(documents), WriteMode::replicate);
  }

  size_t below(size_t limit) { return random_() % limit; }

  void edit(size_t count) {
    std::vector<Document> documents;
    for (; count > 0; --count) {
      Document document{.id = concat(below(12) == 0 ? "_design/" : "", below(document_count)),
                        .body = body()};
      const std::optional<Document> winner = database.store().read().winner(document.id);
      const RevId parent = winner ? winner->rev() : RevId::parse("1-a");
      const size_t kind = below(6);
      if (kind == 0 && winner) database.purge({{document.id, {parent}}});
      document.deleted = kind == 1 || kind == 2;
      if (kind == 2) document.body = "{}";
      document.revs = {RevId(parent.generation() + 1, concat("r", random_())), parent};
      // A new root, which may well lose.
      if (kind == 3) document.revs = {RevId(1, concat(random_()))};
      if (kind != 0) documents.push_back(std::move(document));
    }
    database.write(std::move(documents), WriteMode::replicate);
  }

  void update_indexes() {
    for (const IndexDefinitionPtr& definition : mango_indexes(database)->definitions)
      folder_.indexes().read(database.store(), definition);
  }

  std::string selector() {
    const size_t value = below(values);
    const std::string shapes[] = {
        concat(R"({"a":)", value, "}"),
        concat(R"({"a":{"$gte":)", value, R"(,"$lt":)", value + 3, "}}"),
        concat(R"({"a":{"$in":[)", value, ",0]}}"),
        concat(R"({"b":"x","a":{"$lte":)", value / 8, "}}"),
        concat(R"({"a":)", value, R"(,"b":{"$exists":false}})"),
        concat(R"({"a":)", value, R"(,"_deleted":true})"),
        concat(R"({"a":)", value, R"(,"_conflicts":{"$exists":true}})"),
        concat(R"({"$or":[{"a":)", value, R"(},{"b":"y","a":1},{"_deleted":true}]})"),
        concat(R"({"$or":[{"a":)", value, R"(},{"a":{"$exists":false}}]})"),
        concat(R"({"$not":{"a":{"$gt":)", value / 8, "}}}"),
        R"({"a":{"$gt":5,"$lt":2}})",
        R"({"$or":[]})",
    };
    return shapes[below(std::size(shapes))];
  }

  static constexpr size_t document_count = 400;
  static constexpr size_t values = 40;

 private:
  std::string body() {
    const std::string a = below(10) == 0 ? concat('[', below(values), ']') : concat(below(values));
    const char* const b[] = {"", R"(,"b":"x")", R"(,"b":"y")"};
    return concat(below(10) == 0 ? R"({"c":)" : R"({"a":)", a, b[below(3)], "}");
  }

  std::mt19937 random_;
  const TempFolder temp_;
  Folder folder_{temp_.path()};

 public:
  const Database database = folder_.create("db");
};

/// What a client sees of up to four pages.
std::string read_pages(const Database& database, ChangesOptions options) {
  std::string seen;
  for (int page = 0; page < 4; ++page) {
    ChangesCursor cursor(database, options);
    Payload rows;
    do {
      const ChangesBatch batch = cursor.next();
      for (size_t index = 0; index < batch.rows.size(); ++index) cursor.append_row(rows, batch, index);
    } while (!cursor.is_caught_up());
    seen += concat(rows.text(), " last_seq ", cursor.last_seq(), " pending ", cursor.pending(), '\n');
    options.since = cursor.last_seq();
  }
  return seen;
}

}  // namespace

TEST_CASE("a feed gives from an index exactly what a scan gives", "[changes][change_plan]") {
  const unsigned seed = GENERATE(range(1U, 4U));
  Awkward data(seed);
  size_t planned = 0;
  for (int round = 0; round < 40; ++round) {
    if (round % 8 == 0) data.edit(12);
    if (round % 16 == 0) data.update_indexes();
    const std::string text = data.selector();
    const Selector selector(Json::parse(text));
    // No index can serve this, since it takes documents that lack every indexed field.
    const Selector scanned(Json::parse(concat(R"({"$or":[{"never":1},)", text, "]}")));
    const Sequence since = data.below(2) * data.below(data.database.store().state().update_seq);
    ChangesOptions options{.since = sequence_text(data.database.store(), since),
                           .limit = data.below(3) == 0 ? std::nullopt : std::optional(1 + data.below(6)),
                           .direction = data.below(4) == 0 ? Direction::descending : Direction::ascending,
                           .style = data.below(2) == 0 ? ChangesStyle::main_only : ChangesStyle::all_docs,
                           .filter = selector};
    CAPTURE(seed, round, text, since);
    const std::string indexed = read_pages(data.database, options);
    options.filter = scanned;
    REQUIRE(indexed == read_pages(data.database, options));
    REQUIRE(plan_changes(data.database, scanned, 0, UINT32_MAX) == nullptr);
    planned += plan_changes(data.database, selector, 0, 0) ? 1 : 0;
  }
  CHECK(planned >= 10);
}

TEST_CASE("a feed on an index misses nothing that is written between its calls", "[changes][change_plan]") {
  Awkward data(GENERATE(range(1U, 4U)));
  data.update_indexes();
  const ChangesOptions options{.style = ChangesStyle::all_docs,
                               .filter = Selector(Json::parse(R"({"a":{"$lt":4}})"))};
  ChangesCursor cursor(data.database, options);
  std::set<Sequence> given;
  for (int call = 0; call < 12 || !cursor.is_caught_up(); ++call) {
    if (call < 12) data.edit(3);
    if (call % 3 == 0) data.update_indexes();
    for (const Change& row : cursor.next(3).rows) REQUIRE(given.insert(row.sequence).second);
  }
  const DocumentReader reader = data.database.store().read();
  for (const DocumentHead& head : reader.changes(0, SIZE_MAX)) {
    for (const Revision& leaf : head.leaves) {
      const RevisionRef revision{head.id, leaf};
      if (std::get<Selector>(options.filter).matches(reader.load({&revision, 1}).front()))
        CHECK(given.contains(head.sequence));
    }
  }
}

TEST_CASE("a plan names little more than the matches, and a client that pages reuses it", "[change_plan]") {
  Awkward data(1);
  data.update_indexes();
  const Selector selector(Json::parse(R"({"a":7})"));
  CHECK(plan_changes(data.database, selector, 0, 1) == nullptr);
  const auto plan = plan_changes(data.database, selector, 0, 32);
  REQUIRE(plan);
  CHECK(plan->sequences.size() < 2 * Awkward::document_count / Awkward::values);
  CHECK(plan_changes(data.database, selector, 200, 1) == plan);
  CHECK(plan_changes(data.database, selector, Awkward::document_count - 10, UINT32_MAX) == nullptr);
}

}  // namespace coppice
