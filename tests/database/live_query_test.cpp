#include "database/live_query.hpp"

#include <atomic>
#include <catch2/catch.hpp>
#include <deque>
#include <random>

#include "database/find.hpp"
#include "database/folder.hpp"
#include "database/mango_indexes.hpp"
#include "database/views.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/temp_folder.hpp"

using namespace coppice;

namespace {

constexpr std::string_view design_id = "_design/ledger";

std::string design_body(int factor) {
  const std::string amount = concat("doc.amount * ", factor);
  const Json balance = json_object(
      {{"map", concat("function (doc) { emit(doc.from, -", amount, "); emit(doc.to, ", amount, "); }")},
       {"reduce", "_sum"}});
  const Json links = json_object({{"map", "function (doc) { emit(doc.from, {_id: doc.link}); }"}});
  return json_object({{"views", json_object({{"balance", balance}, {"links", links}})}}).text();
}

/// `{"view": NAME, …options}`, or the body of a `_find`.
class Subscriber {
 public:
  Subscriber(const Database& database, std::string_view question)
      : question(Json::parse(question)),
        database_(database),
        live_(view().empty() ? LiveQuery(database, find_query())
                             : LiveQuery(database, std::string(design_id), view(), view_query())),
        subscription_(live_.watch([this] {
          ++wake_count;
          woken_ = true;
        })) {}

  /// Reads only when woken, so a missed change stays missed.
  void poll() {
    if (!woken_.exchange(false)) return;
    const std::optional<LiveResult> result = live_.next();
    if (!result) return;
    CHECK(result->json.text() != latest);
    latest = result->json.text();
  }

  void require_current() {
    const std::string expected = recomputed();
    eventually([&] {
      poll();
      return latest == expected;
    });
    CAPTURE(question.text());
    REQUIRE(latest == expected);
  }

  const Json question;
  std::string latest;
  std::atomic<int> wake_count = 0;

 private:
  std::string view() const { return question["view"].string(); }
  mango::FindQuery find_query() const { return mango::FindQuery::parse(question); }
  ViewQuery view_query() const {
    ViewQuery query;
    query.set_all(question);
    return query;
  }

  std::string recomputed() const {
    std::vector<Json> items;
    if (view().empty()) {
      for (FindCursor cursor(database_, find_query()); !cursor.is_done();)
        cursor.read([&](JsonView document) { items.emplace_back(document); });
      return json_object({{"docs", items}}).text();
    }
    for (const RowCursorPtr rows = query_view(database_, design_id, view(), view_query());
         rows->has_next();) {
      Payload row;
      rows->append_next(row);
      items.push_back(Json::trusted(row.read_all()));
    }
    return json_object({{"rows", items}}).text();
  }

  Database database_;
  std::atomic<bool> woken_ = true;
  LiveQuery live_;
  Subscription subscription_;
};

std::vector<RevId> winner_of(const Database& database, const std::string& id) {
  const std::optional<Document> winner = database.store().winner(id);
  return winner && !winner->deleted ? winner->revs : std::vector<RevId>();
}

void change_at_random(const Database& database, std::mt19937& random) {
  const auto some_id = [&] { return concat('d', random() % 12); };
  const std::string id = some_id();
  const Json body = json_object(
      {{"from", random() % 6}, {"to", random() % 6}, {"amount", random() % 10}, {"link", some_id()}});
  Document document{.id = id, .revs = winner_of(database, id), .body = body.text()};
  const unsigned kind = random() % 20;
  if (kind == 0) {
    const std::string design(design_id);
    database.put({.id = design, .revs = winner_of(database, design), .body = design_body(random() % 3)});
  } else if (kind == 1) {
    database.purge({{.id = id, .revs = document.revs}});
  } else if (kind < 5) {
    document.revs = {RevId::parse(concat(1 + random() % 5, '-', random()))};
    database.put(std::move(document), WriteMode::replicate);
  } else {
    document.deleted = kind < 8 && !document.revs.empty();
    database.put(std::move(document));
  }
}

}  // namespace

TEST_CASE("a live query ends with what running it again would give", "[live]") {
  const unsigned seed = GENERATE(range(1U, 5U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const TempFolder temp;
  Folder folder(temp.path());
  const Database database = folder.create("db");
  database.put({.id = std::string(design_id), .body = design_body(1)});
  create_mango_index(database, mango::IndexRequest::parse(Json::parse(R"({"index":{"fields":["amount"]}})")));

  std::deque<Subscriber> subscribers;
  const std::vector<std::string_view> questions{
      R"({"view":"balance"})",
      R"({"view":"balance","key":2})",
      R"({"view":"balance","keys":[4,1,1],"group":true})",
      R"({"view":"balance","startkey":1,"endkey":3,"inclusive_end":false,"group":true})",
      R"({"view":"balance","reduce":false,"startkey":4,"descending":true,"skip":1,"limit":3})",
      R"({"view":"balance","reduce":false,"key":5,"include_docs":true,"conflicts":true})",
      R"({"view":"links","key":0,"include_docs":true})",
      R"({"selector":{}})",
      R"({"selector":{"from":1}})",
      R"({"selector":{"from":2,"to":{"$gt":2}},"fields":["amount"]})",
      R"({"selector":{"$or":[{"from":3},{"to":3}],"link":{"$beginsWith":"d1"}}})",
      R"({"selector":{"$or":[{"from":4},{"_id":"d3"}]},"skip":1})",
      R"({"selector":{"$not":{"to":{"$lt":5}}}})",
      R"({"selector":{"amount":{"$lt":7}},"sort":[{"amount":"desc"}],"skip":2,"limit":2,"fields":["to"]})",
      R"({"selector":{"_conflicts":{"$exists":true}},"conflicts":true})",
  };
  for (const std::string_view question : questions) subscribers.emplace_back(database, question);

  for (size_t round = 0; round < 40; ++round) {
    for (size_t count = 1 + random() % 3; count > 0; --count) {
      change_at_random(database, random);
      subscribers[random() % subscribers.size()].poll();
    }
    for (Subscriber& subscriber : subscribers) subscriber.poll();
    for (Subscriber& subscriber : subscribers) subscriber.require_current();
    subscribers.pop_front();
    subscribers.emplace_back(database, questions[round % questions.size()]);
  }
}

TEST_CASE("a transfer wakes only the queries on its two accounts", "[live]") {
  const bool by_selector = GENERATE(false, true);
  CAPTURE(by_selector);
  const TempFolder temp;
  Folder folder(temp.path());
  const Database database = folder.create("db");
  database.put({.id = std::string(design_id), .body = design_body(1)});
  std::deque<Subscriber> accounts;
  for (int account = 0; account < 200; ++account) {
    const std::string selector = concat(R"({"$or":[{"from":)", account, R"(},{"to":)", account, "}]}");
    accounts
        .emplace_back(database, by_selector ? concat(R"({"selector":)", selector, '}')
                                            : concat(R"({"view":"balance","key":)", account, '}'))
        .require_current();
  }
  const auto transfer = [&](int from, int to) {
    database.put({.body = json_object({{"from", from}, {"to", to}, {"amount", 5}}).text()});
    // Nothing queries the index here, so it has to follow by itself.
    REQUIRE(eventually([&] { return accounts[from].wake_count > 0 && accounts[to].wake_count > 0; }));
  };
  for (Subscriber& account : accounts) account.wake_count = 0;

  transfer(17, 120);
  // Commits are followed in order, so once this one has been, the first has woken all that it will.
  transfer(0, 199);

  std::vector<size_t> woken;
  for (size_t account = 0; account < accounts.size(); ++account) {
    if (accounts[account].wake_count > 0) woken.push_back(account);
  }
  CHECK(woken == std::vector<size_t>{0, 17, 120, 199});
  accounts[17].require_current();
}
