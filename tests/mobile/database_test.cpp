#include <atomic>
#include <cstdio>
#include <filesystem>
#include <latch>
#include <thread>

#include "tests/mobile/fixtures.hpp"

namespace coppice {
namespace {

/// The error's name and message, once a function of coppice.h has failed.
template <class Function, class... Arguments>
std::string complaint(Function function, Arguments... arguments) {
  coppice_error* error = nullptr;
  REQUIRE_FALSE(function(arguments..., &error));
  const std::string message = std::string(error->error) + ": " + error->message;
  coppice_free(error);
  return message;
}

void in_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
}

TEST_CASE("a folder that cannot open is salvaged", "[mobile]") {
  const TempFolder damaged;
  const TempFolder copy;
  Database(damaged.path(), "db").put({{"_id", "a"}, {"n", 1}});
  std::remove((damaged.path() + "/documents/CURRENT").c_str());
  CHECK(failure_of([&] { const Database db(damaged.path(), "db"); }) == "corruption");
  CHECK(salvage(damaged.path(), copy.path()).at("ok") == true);
  CHECK(Database(copy.path(), "db").get("a").at("n") == 1);
}

TEST_CASE("documents keep CouchDB's rules, on disk and in memory", "[mobile]") {
  const TempFolder folder;
  const Database db =
      GENERATE(true, false) ? Database::in_memory() : Database(folder.path(), "db", {{"small_device", true}});
  const std::string id("a\0\xF0\x9F\x8C\xB3", 6);
  const std::string first = text(db.put({{"_id", id}, {"n", 1}}).at("rev"));
  CHECK(db.get(id) == Value{{"_id", id}, {"_rev", first}, {"n", 1}});
  CHECK(failure_of([&] { db.get("a"); }) == "not_found");
  CHECK(failure_of([&] { db.put({{"_id", id}, {"n", 2}}); }) == "conflict");

  const std::string second = text(db.put({{"_id", id}, {"_rev", first}, {"n", 2}}).at("rev"));
  CHECK(db.get(id).at("n") == 2);
  CHECK(db.get(id, {{"rev", first}}).at("n") == 1);
  db.compact();
  CHECK(failure_of([&] { db.get(id, {{"rev", first}}); }) == "not_found");
  CHECK(failure_of([&] { db.remove(id, first); }) == "conflict");
  CHECK(failure_of([&] { db.remove("never", first); }) == "not_found");
  db.remove(id, second);
  CHECK(db.info().at("doc_del_count") == 1);
  db.purge(id);
  CHECK(db.changes().all().empty());

  db.put({{"_id", "_local/x"}, {"n", 3}});
  CHECK(column(db.local_docs().all(), "id") == json(R"(["_local/x"])"));
  CHECK(db.all_docs().all().empty());
  db.delete_database();
  CHECK(failure_of([&] { db.get("_local/y"); }) == "not_found");
  CHECK(failure_of([&] { db.put({{"n", 1}}); }) == "not_found");
}

TEST_CASE("misuse gives an error that names the cause", "[mobile]") {
  const Database db = Database::in_memory();
  coppice_db* const handle = db.get_handle();
  using Catch::Contains;
  CHECK_THAT(complaint(coppice_info, nullptr), Contains("bad_request") && Contains("`db` is null"));
  CHECK_THAT(complaint(coppice_put, handle, nullptr), Contains("`document` is null"));
  CHECK_THAT(complaint(coppice_put, handle, "{\"a\":"), Contains("JSON") && Contains("`document`"));
  CHECK_THAT(complaint(coppice_put, handle, "[]"), Contains("must be a JSON object"));
  CHECK_THAT(complaint(coppice_get, handle, coppice_id(nullptr), nullptr), Contains("`id` is null"));
  CHECK_THAT(complaint(coppice_get, handle, coppice_id("a"), R"({"ref":1})"), Contains("no option `ref`"));
  CHECK_THAT(complaint(coppice_changes, handle, R"({"limit":-1})"), Contains("`limit` must be"));
  CHECK_THAT(complaint(coppice_open, "", "db", nullptr), Contains("path is empty"));
  CHECK_THAT(complaint(coppice_open, "unused", "Db", nullptr), Contains("illegal_database_name"));
  CHECK_THAT(complaint(coppice_open, "unused", "db", R"({"create":false})"), Contains("not_found"));
  CHECK_FALSE(std::filesystem::exists("unused"));
  CHECK_THAT(complaint(coppice_summary, reinterpret_cast<coppice_rows*>(handle)), Contains("another kind"));
  CHECK_FALSE(coppice_put(handle, "{", nullptr));

  int released = 0;
  const coppice_listener listener{[](void*, const char*) {}, &released,
                                  [](void* count) { ++*static_cast<int*>(count); }};
  CHECK_THAT(complaint(coppice_watch_changes, handle, R"({"filter":"no/such"})", listener),
             Contains("not_found"));
  CHECK(released == 1);

  const Rows rows = db.all_docs();
  db.close();
  CHECK_THAT(complaint(coppice_info, handle), Contains("closed"));
  CHECK(failure_of([&] { rows.next(); }) == "closed");
}

TEST_CASE("opens of one folder share it, however its path is spelled", "[mobile]") {
  const TempFolder parent;
  const std::string path = parent.path() + "/data";
  const Database one(path, "db");
  std::filesystem::create_directory_symlink(path, parent.path() + "/link");
  const Database two(parent.path() + "/./link/", "db");
  one.put({{"_id", "a"}});
  one.close();
  CHECK(two.get("a").at("_id") == "a");
  two.close();

  std::atomic<int> found = 0;
  in_threads(4, [&](int /*index*/) {
    for (int round = 0; round < 10; ++round) found += Database(path, "db").get("a").is_object() ? 1 : 0;
  });
  CHECK(found == 40);
}

TEST_CASE("a batch that is all or nothing saves nothing if one document is refused", "[mobile]") {
  const Database db = Database::in_memory();
  db.put({{"_id", "taken"}});
  const boost::json::array batch = json(R"([{"_id":"new"},{"_id":"taken"}])").as_array();
  CHECK(failure_of([&] { db.put_many(batch, {{"all_or_nothing", true}}); }) == "conflict");
  const boost::json::array bad_design = json(R"([{"_id":"new"},{"_id":"_design/x","views":1}])").as_array();
  CHECK(failure_of([&] { db.put_many(bad_design, {{"all_or_nothing", true}}); }) == "invalid_design_doc");
  CHECK(db.info().at("doc_count") == 1);

  const Value results = db.put_many(batch);
  CHECK(results.at(0).as_object().contains("rev"));
  CHECK(results.at(1).at("error") == "conflict");
}

TEST_CASE("concurrent updates and transactions lose nothing", "[mobile]") {
  const Database db = Database::in_memory();
  db.put_many(json(R"([{"_id":"a","n":100},{"_id":"b","n":0}])").as_array());
  in_threads(4, [&](int /*index*/) {
    for (int round = 0; round < 25; ++round) {
      db.update("count", [](const Value& doc) {
        return Value{{"n", doc.is_null() ? 1 : doc.at("n").as_int64() + 1}};
      });
      db.transact([](const Transaction& transaction) {
        transaction.put({{"_id", "a"}, {"n", transaction.get("a").at("n").as_int64() - 1}});
        transaction.put({{"_id", "b"}, {"n", transaction.get("b").at("n").as_int64() + 1}});
      });
    }
  });
  CHECK(Value{db.get("a").at("n"), db.get("b").at("n"), db.get("count").at("n")} == json("[0,100,100]"));
}

TEST_CASE("a transaction starts again if what it only read has changed, and not otherwise", "[mobile]") {
  const Database db = Database::in_memory();
  int attempts = 0;
  db.transact([&](const Transaction& transaction) {
    const bool is_free = transaction.get("lock").is_null();
    if (++attempts == 1) db.put({{"_id", "lock"}});
    transaction.put({{"_id", "result"}, {"was_free", is_free}});
    CHECK(transaction.get("result").at("was_free") == is_free);
  });
  CHECK(attempts == 2);
  CHECK(db.get("result").at("was_free") == false);

  const auto put_stale = [&](const Transaction& transaction) {
    ++attempts;
    transaction.put({{"_id", "other"}});
    transaction.put({{"_id", "result"}, {"_rev", "1-stale"}});
  };
  CHECK(failure_of([&] { db.transact(put_stale); }) == "conflict");
  CHECK(attempts == 3);
  const auto give_up = [](const Transaction& transaction) {
    transaction.put({{"_id", "other"}});
    throw std::range_error("mine");
  };
  CHECK_THROWS_AS(db.transact(give_up), std::range_error);
  CHECK_THROWS_AS(db.update("other", [](const Value&) -> Value { throw std::range_error("mine"); }),
                  std::range_error);
  CHECK(db.update("other", [](const Value& none) { return none; }).is_null());
  CHECK(failure_of([&] { db.get("other"); }) == "not_found");
}

TEST_CASE("attachments stream in and out, and a reader outlasts compaction", "[mobile]") {
  const TempFolder folder;
  const Database db = GENERATE(true, false) ? Database::in_memory() : Database(folder.path(), "db");
  const std::string rev = text(db.put({{"_id", "a"}, {"kept", true}}).at("rev"));
  const AttachmentWriter writer = db.write_attachment("photo", "image/png");
  std::string bytes;
  for (int piece = 0, pieces = GENERATE(0, 1, 300); piece < pieces; ++piece) {
    bytes.append(10'000, static_cast<char>(piece));
    writer.write(std::string(10'000, static_cast<char>(piece)));
  }
  CHECK(failure_of([&] { writer.attach("a"); }) == "conflict");
  const Value saved = writer.attach("a", rev);
  CHECK(db.get("a").at("kept") == true);
  CHECK(db.get("a").at_pointer("/_attachments/photo/length") == bytes.size());
  CHECK(failure_of([&] { db.read_attachment("a", "other"); }) == "not_found");

  const AttachmentReader reader = db.read_attachment("a", "photo");
  db.put({{"_id", "a"}, {"_rev", saved.at("rev")}});
  db.compact();
  CHECK((read_all(reader) == bytes));
}

TEST_CASE("the changes resume where the app stopped reading", "[mobile]") {
  const Database db = Database::in_memory();
  db.put_many(json(R"([{"_id":"a","n":1},{"_id":"b","n":2},{"_id":"c","n":1}])").as_array());
  const Rows some = db.changes({{"include_docs", true}});
  CHECK(some.next()->at_pointer("/doc/_id") == "a");
  CHECK(column(db.changes({{"since", some.summary().at("last_seq")}}).all(), "id") == json(R"(["b","c"])"));
  CHECK(column(db.changes(json(R"({"selector":{"n":1}})")).all(), "id") == json(R"(["a","c"])"));
}

TEST_CASE("JavaScript views and Mango answer, and a runaway script is only an error",
          "[mobile][javascript]") {
  const Database db = Database::in_memory();
  db.put_many(json(R"([{"_id":"a","n":1},{"_id":"b","n":2},{"_id":"_design/d","views":{
      "n":{"map":"function (doc) { emit(doc.n) }"},
      "deep":{"map":"function (doc) { (function f() { f(); emit(1) })() }"}}}])")
                  .as_array());
  const Rows rows = db.query("d/n", {{"descending", true}});
  CHECK(column(rows.all(), "id") == json(R"(["b","a"])"));
  CHECK(rows.summary().at("total_rows") == 2);
  CHECK(db.query("d/deep").all().empty());

  const Value query = json(R"({"selector":{"n":{"$gt":1}}})");
  CHECK(db.create_index(json(R"({"index":{"fields":["n"]},"ddoc":"m","name":"by-n"})")).at("result") ==
        "created");
  CHECK(db.explain(query).at_pointer("/index/name") == "by-n");
  CHECK(column(db.find(query).all(), "_id") == json(R"(["b"])"));
  db.delete_index("m", "by-n");
  CHECK(db.explain(query).at_pointer("/index/name") == "_all_docs");
}

TEST_CASE("a native view's index is kept for as long as its version", "[mobile]") {
  const TempFolder folder;
  std::atomic<int> mapped = 0;
  const auto sum = [&](const Database& db, const char* version) {
    const Hook view = db.define_view("sum", version, "_sum", [&](const Value& doc, const Emit& emit) {
      ++mapped;
      emit(nullptr, doc.at("n"));
    });
    return db.query("sum").next()->at("value");
  };
  {
    const Database db(folder.path(), "db");
    db.put_many(json(R"([{"n":1},{"n":2}])").as_array());
    CHECK(sum(db, "1") == 3);
    CHECK(failure_of([&] { db.query("sum"); }) == "not_found");
  }
  const Database db(folder.path(), "db");
  db.put({{"n", 4}});
  // This clears every index that nothing defines.
  {
    const Hook other = db.define_view("other", "1", "", [](const Value&, const Emit&) {});
  }
  db.delete_view("other");
  CHECK(sum(db, "1") == 7);
  CHECK(mapped == 3);
  CHECK(sum(db, "2") == 7);
  CHECK(mapped == 6);

  const Hook circular =
      db.define_view("circular", "1", "", [&](const Value&, const Emit&) { db.query("circular"); });
  CHECK_THROWS_WITH(db.query("circular"), Catch::Contains("cannot query a view"));
}

TEST_CASE("a listener that is slow holds up no write, may write, and hears why it ends", "[mobile]") {
  const Database db = Database::in_memory();
  std::latch written(1);
  const Hook echo = db.watch_changes(json(R"({"selector":{"echo":true}})"), [&](const Value& news) {
    written.wait();
    if (!news.as_object().contains("results")) return;
    for (const Value& row : news.at("results").as_array()) db.put({{"_id", "re-" + text(row.at("id"))}});
  });
  Heard heard;
  const Hook all = db.watch_changes({}, heard.listener());
  for (const char* id : {"a", "b"}) db.put({{"_id", id}, {"echo", true}});
  written.count_down();
  CHECK(eventually([&] { return db.info().at("doc_count") == 4; }));
  db.delete_database();
  CHECK(heard.ends_with("/error", "not_found"));
}

TEST_CASE("live queries give the current result", "[mobile]") {
  const Database db = Database::in_memory();
  const Hook view =
      db.define_view("sum", "1", "_sum", [](const Value& doc, const Emit& emit) { emit(0, doc.at("n")); });
  Heard sums;
  Heard found;
  const Hook watching_sum = db.watch_query("sum", {}, sums.listener());
  const Hook watching_found = db.watch_find(json(R"({"selector":{"n":7},"fields":["n"]})"), found.listener());
  CHECK(sums.ends_with("/rows", json("[]")));
  for (int n = 1; n <= 10; ++n) db.put({{"n", n}});
  CHECK(sums.ends_with("/rows/0/value", 55));
  CHECK(found.ends_with("/docs", json(R"([{"n":7}])")));
}

TEST_CASE("a database may be closed from any of its callbacks, and opened again at once", "[mobile]") {
  const TempFolder folder;
  const Database db(folder.path(), "db");
  std::latch closed(1);
  const auto close = [&] {
    db.close();
    closed.count_down();
  };
  Hook hook;
  SECTION("a listener") {
    db.put({{"_id", "a"}});
    hook = db.watch_changes({{"since", 0}}, [&](const Value&) { close(); });
  }
  SECTION("a map function, on the folder's own thread") {
    hook = db.define_view("view", "1", "", [&](const Value&, const Emit&) { close(); });
    db.put({{"_id", "a"}});
  }
  SECTION("an update") {
    db.update("a", [&](const Value&) { return close(), json("{}"); });
  }
  closed.wait();
  CHECK(Database(folder.path(), "db").info().at("doc_count") == 1);
  CHECK(failure_of([&] { db.info(); }) == "closed");
}

TEST_CASE("closing with work in flight keeps every acknowledged write, and waits for callbacks", "[mobile]") {
  const TempFolder folder;
  const Database db(folder.path(), "db");
  const auto context = std::make_shared<int>();
  const Hook hook = db.watch_changes({}, [context](const Value&) { std::this_thread::yield(); });
  std::atomic<int> saved = 0;
  std::atomic<int> told_closed = 0;
  std::jthread writers([&] {
    in_threads(4, [&](int /*index*/) {
      const auto write = [&] {
        for (;; db.all_docs().next()) db.put({{"n", 1}}), ++saved;
      };
      told_closed += failure_of(write) == "closed" ? 1 : 0;
    });
  });
  REQUIRE(eventually([&] { return saved > 50; }));
  db.close();
  CHECK(context.use_count() == 1);
  writers.join();
  CHECK(told_closed == 4);
  CHECK(Database(folder.path(), "db").info().at("doc_count") == saved.load());
}

TEST_CASE("conflicts are listed, read and resolved, by hand or by a callback", "[mobile]") {
  const Database db = Database::in_memory();
  for (const char* id : {"by-hand", "declined", "standing"}) make_conflict(db, id);
  CHECK(db.conflicts({{"limit", 1}}).at("next") == "declined");
  CHECK(db.conflict("by-hand").at_pointer("/ancestor/guest") == "none");
  CHECK(failure_of([&] { db.resolve("by-hand", json(R"({"revs":["2-a","2-c"],"pick":"2-a"})")); }) ==
        "conflict");
  db.resolve("by-hand", json(R"({"revs":["2-a","2-b"],"pick":"2-a"})"));
  CHECK(db.get("by-hand").at("guest") == "Ann");

  Heard logged;
  const Hook logging = log("warning", logged.listener());
  const Hook resolver = db.resolve_with([](const Value& conflict) -> Value {
    if (conflict.at("id") == "declined") return nullptr;
    if (conflict.at("id") == "throws") throw std::runtime_error("no idea");
    return json(R"({"doc":{"guest":"both"}})");
  });
  for (const char* id : {"throws", "later"}) make_conflict(db, id);
  CHECK(eventually([&] {
    return column(db.conflicts().at("rows").as_array(), "id") == json(R"(["declined","throws"])");
  }));
  CHECK(Value{db.get("standing").at("guest"), db.get("later").at("guest"), 0} ==
        json(R"(["both","both",0])"));
  CHECK(logged.ends_with("/message", "The conflict of `throws` was not resolved: no idea"));
}

}  // namespace
}  // namespace coppice
