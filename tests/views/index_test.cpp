#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "support/json_writer.hpp"
#include "support/scope_exit.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/temp_folder.hpp"
#include "views/index/index_set.hpp"
#include "views/index/index_storage.hpp"
#include "views/index/sorted_edits.hpp"
#include "views/reduce/reducers.hpp"

using namespace coppice;

namespace {

const KeyRange everything{"", {after_every_key}};

/// Emits each `[key, value]` of a document's `rows`, and counts the documents that it sees.
class ListedRows final : public RowSource {
 public:
  explicit ListedRows(std::atomic<size_t>& mapped) : mapped_(mapped) {}

  void map(const DocumentHead& /*head*/, const Document& document, Emit emit) override {
    ++mapped_;
    const JsonView body = JsonView::trusted(document.body);
    if (body["fail"].exists()) throw Error("os_process_error", "Too slow.");
    for (const JsonView row : body["rows"].elements()) {
      auto part = row.elements().begin();
      const JsonView key = *part;
      emit(0, key, *++part);
    }
  }

 private:
  std::atomic<size_t>& mapped_;
};

struct Indexed {
  explicit Indexed(size_t divisor = 1) : memory_divisor(divisor) { open(); }
  ~Indexed() { close(); }

  void open() {
    engine = std::make_unique<Engine>(folder.path(), EngineOptions{.store = {.sync_writes = false}});
    indexes = std::make_unique<IndexSet>(
        *engine,
        [this](const std::string&) {
          return is_defined ? std::vector{definition} : std::vector<IndexDefinitionPtr>();
        },
        memory_divisor);
    database = engine->find("db");
    if (!database) database = engine->create("db");
    mapped = 0;
  }
  void close() {
    indexes.reset();
    database.reset();
    engine.reset();
  }
  void restart(const std::function<void()>& meanwhile = [] {}) {
    close();
    meanwhile();
    open();
  }

  /// An empty body deletes.
  void write(const std::map<std::string, std::string>& bodies) {
    std::vector<Document> documents;
    for (const auto& [id, body] : bodies) {
      documents.push_back({.id = id, .deleted = body.empty(), .body = body.empty() ? "{}" : body});
      const std::optional<Document> old = database->read().winner(id);
      if (old && !old->deleted) documents.back().revs = old->revs;
    }
    database->write(std::move(documents), WriteMode::edit);
  }
  void write_numbered(int count) {
    std::map<std::string, std::string> bodies;
    for (int number = 0; number < count; ++number)
      bodies[concat(number)] = concat(R"({"rows":[[)", number, ",1]]}");
    write(bodies);
  }
  void purge(const std::string& id) { database->purge({{id, database->read().winner(id).value().revs}}); }

  IndexReader read(Freshness freshness = Freshness::current) {
    return indexes->read(*database, definition, freshness);
  }
  std::string index_folder() const { return folder.path() + "/indexes"; }

  /// How far the index would be after a crash now.
  Sequence saved_sequence() const {
    const TempFolder copy;
    std::filesystem::copy(index_folder(), copy.path(), std::filesystem::copy_options::recursive);
    const auto saved = IndexStorage(copy.path()).load_state({database->identity().space, "00"});
    return saved ? saved->sequence : 0;
  }

  size_t memory_divisor;
  TempFolder folder;
  std::atomic<size_t> mapped = 0;
  std::atomic<bool> is_defined = true;
  IndexDefinitionPtr definition = std::make_shared<IndexDefinition>(IndexDefinition{
      .signature = "00", .auto_update = false, .reducers = {make_sum_reducer}, .row_source = [this] {
        return std::make_unique<ListedRows>(mapped);
      }});
  std::unique_ptr<Engine> engine;
  std::shared_ptr<DocumentStore> database;
  std::unique_ptr<IndexSet> indexes;
};

/// Check the outcome afterwards, since the test's output may go to a file too.
void on_full_disk(FunctionRef<void()> work) {
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const ScopeExit restore([&] {
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
  });
  const rlimit full{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_FSIZE, &full) == 0);
  work();
}

struct ModelRow {
  int key;
  std::string id;
  int value;

  auto operator<=>(const ModelRow&) const = default;
};

/// Long keys make a deep tree of few rows.
std::string padded_key(int key) { return concat('[', key, ",\"", std::string(key % 7 * 60, 'x'), "\"]"); }
std::string bound_before(int key) { return sort_key(JsonView::trusted(concat('[', key, ']'))); }

void check_range(const IndexReader& index, const std::vector<ModelRow>& all, std::mt19937& random) {
  const int low = static_cast<int>(random() % 500);
  const int high = low + static_cast<int>(random() % (random() % 2 == 0 ? 4 : 500));
  const Direction direction = random() % 2 == 0 ? Direction::ascending : Direction::descending;
  std::vector<ModelRow> expected;
  std::copy_if(all.begin(), all.end(), std::back_inserter(expected),
               [&](const ModelRow& row) { return row.key >= low && row.key < high; });
  if (direction == Direction::descending) std::reverse(expected.begin(), expected.end());
  const size_t skipped = random() % (expected.size() + 2);
  CAPTURE(low, high, direction, skipped);

  KeyRange range{bound_before(low), bound_before(high)};
  REQUIRE(index.count(0, range) == expected.size());
  index.skip(0, range, direction, skipped);
  expected.erase(expected.begin(),
                 expected.begin() + static_cast<ptrdiff_t>(std::min(skipped, expected.size())));
  std::vector<ModelRow> found;
  index.scan(0, range, direction, [&](const IndexRow& row) {
    found.push_back({static_cast<int>(row.key.elements().begin()->number()), std::string(row.id),
                     static_cast<int>(row.value.number())});
    return true;
  });
  REQUIRE((found == expected));
  if (expected.empty()) return;

  int sum = 0;
  for (const ModelRow& row : expected) sum += row.value;
  const std::unique_ptr<Reducer> reducer = make_sum_reducer();
  index.reduce(0, range, *reducer);
  REQUIRE(reducer->take_value().text() == concat(sum));
}

}  // namespace

TEST_CASE("an index equals a recomputation after any edits, purges and restarts", "[index]") {
  const unsigned seed = GENERATE(1, 2, 3);
  CAPTURE(seed);
  std::mt19937 random(seed);
  Indexed db;
  std::map<std::string, std::vector<ModelRow>> model;

  for (int round = 0; round < 40; ++round) {
    CAPTURE(round);
    // The tree grows, is almost emptied, and grows again.
    const bool shrinks = round >= 20 && round < 27;
    const unsigned edits = shrinks || round % 5 == 0 ? 1500 : random() % 8;
    std::map<std::string, std::string> bodies;
    for (unsigned edit = 0; edit < edits; ++edit) {
      const unsigned number = random() % 1200;
      const std::string id = concat(number / 3, static_cast<char>(number % 3));
      std::vector<ModelRow>& rows = model[id] = {};
      std::string listed;
      for (unsigned left = shrinks ? 0 : random() % 4; left > 0; --left) {
        const int key =
            !rows.empty() && random() % 3 == 0 ? rows.back().key : static_cast<int>(random() % 500);
        rows.push_back({key, id, static_cast<int>(random() % 9) - 4});
        listed += concat(listed.empty() ? "[" : ",[", padded_key(key), ',', rows.back().value, ']');
      }
      bodies[id] = rows.empty() && random() % 2 == 0 ? "" : concat(R"({"rows":[)", listed, "]}");
    }
    db.write(bodies);
    if (round % 3 == 2) {
      const auto purged = std::next(model.begin(), static_cast<ptrdiff_t>(random() % model.size()));
      db.purge(purged->first);
      model.erase(purged);
    }
    if (round % 7 == 6) db.restart();

    std::vector<ModelRow> all;
    for (const auto& [id, rows] : model) all.insert(all.end(), rows.begin(), rows.end());
    std::sort(all.begin(), all.end());
    const IndexReader index = db.read();
    REQUIRE(index.count(0) == all.size());
    for (int query = 0; query < 12; ++query) check_range(index, all, random);
  }
}

TEST_CASE("one changed document maps one document, also after a restart", "[index]") {
  Indexed db;
  db.write_numbered(3000);
  db.read();
  CHECK(db.mapped == 3000);
  db.restart();
  db.write({{"7", R"({"rows":[[1,1],[2,2]]})"}});
  CHECK(db.read().count(0) == 3001);
  CHECK(db.mapped == 1);
}

TEST_CASE("a reader keeps its rows while every page is replaced", "[index]") {
  Indexed db;
  db.write_numbered(2000);
  const IndexReader before = db.read();
  std::map<std::string, std::string> deletions;
  for (int number = 0; number < 2000; ++number) deletions[concat(number)];
  db.write(deletions);
  CHECK(db.read().count(0) == 0);

  size_t rows = 0;
  before.scan(0, everything, Direction::ascending, [&](const IndexRow&) { return ++rows > 0; });
  CHECK(rows == 2000);
}

TEST_CASE("an index is stale only when asked to be", "[index]") {
  Indexed db;
  db.write_numbered(2);
  CHECK(db.read(Freshness::stale).count(0) == 0);
  CHECK_FALSE(db.indexes->try_read(*db.database, *db.definition));
  CHECK(db.read(Freshness::stale_then_update).count(0) == 0);
  CHECK(eventually([&] { return db.indexes->try_read(*db.database, *db.definition).has_value(); }));
  CHECK(db.read(Freshness::stale).count(0) == 2);
}

TEST_CASE("a row source that fails holds the index back until the document is mended", "[index]") {
  Indexed db;
  db.write_numbered(2000);
  db.write({{"1000", R"({"fail":true})"}});
  CHECK(error_of([&] { db.read(); }) == "os_process_error");
  CHECK(db.indexes->tasks().empty());
  db.write({{"1000", "{}"}});
  CHECK(db.read().count(0) == 1999);
}

/// An update that closely follows another may wait in memory.
void let_writes_lapse() { std::this_thread::sleep_for(std::chrono::milliseconds(150)); }

TEST_CASE("a build is saved when it ends, however little its last write holds", "[index]") {
  Indexed db;
  db.write_numbered(GENERATE(100, 20'000));
  db.read();
  CHECK(db.saved_sequence() == db.database->state().update_seq);
}

TEST_CASE("a burst of small updates is saved by the next one, or by closing", "[index]") {
  Indexed db;
  const auto update = [&](int count) {
    db.write({{concat(count), R"({"rows":[[1,1]]})"}});
    CHECK(db.read().count(0, everything) == static_cast<uint64_t>(count));
  };
  for (int count = 1; count < 20; ++count) update(count);
  let_writes_lapse();
  update(20);
  CHECK(db.saved_sequence() == db.database->state().update_seq);

  for (int count = 21; count <= 40; ++count) update(count);
  db.restart();
  CHECK(db.read().count(0, everything) == 40);
  CHECK(db.mapped == 0);
}

TEST_CASE("updates that the disk refused are read from memory, and saved once there is room", "[index]") {
  Indexed db;
  db.write_numbered(10);
  db.read();
  db.restart();
  const Sequence before = db.saved_sequence();
  REQUIRE(before == db.database->state().update_seq);
  db.read();
  db.write_numbered(20);
  let_writes_lapse();
  uint64_t rows = 0;
  on_full_disk([&] { rows = db.read().count(0, everything); });
  CHECK(rows == 20);
  CHECK(db.saved_sequence() == before);

  CHECK(eventually([&] {
    db.write({{"rowless", "{}"}});
    db.read();
    return db.saved_sequence() == db.database->state().update_seq;
  }));
  db.restart();
  CHECK(db.read().count(0, everything) == 20);
  CHECK(db.mapped == 0);
}

TEST_CASE("an index that cannot be trusted is built again", "[index]") {
  namespace fs = std::filesystem;
  Indexed db;
  db.write_numbered(1000);
  db.read();
  const IndexName name{db.database->identity().space, "00"};
  const auto edit_store = [&](FunctionRef<void(WriteBatch&, IndexState&)> edit) {
    db.restart([&] {
      IndexStorage storage(db.index_folder());
      IndexState state = storage.load_state(name).value();
      WriteBatch batch;
      edit(batch, state);
      IndexStorage::put_state(batch, name, state);
      storage.write(batch);
    });
  };

  SECTION("another collator") {
    edit_store([](WriteBatch&, IndexState& state) { state.collator = "1.0"; });
  }
  SECTION("another format") {
    edit_store([](WriteBatch& batch, IndexState&) { batch.put("f", "0"); });
  }
  SECTION("ahead of the database") {
    edit_store([](WriteBatch&, IndexState& state) { ++state.sequence; });
  }
  SECTION("from a history that the database does not have") {
    edit_store([](WriteBatch&, IndexState& state) { state.lineage.era = "other"; });
  }
  SECTION("a page is lost") {
    edit_store([](WriteBatch& batch, IndexState& state) {
      batch.erase(IndexStorage::page_key({state.number, Subtree::decode(state.view_roots[0]).page}));
    });
  }
  SECTION("the files are damaged") {
    db.restart([&] {
      for (const auto& entry : fs::recursive_directory_iterator(db.index_folder())) {
        if (entry.is_regular_file()) std::ofstream(entry.path()) << std::string(500, 'x');
      }
    });
  }
  SECTION("more purges than are remembered") {
    db.database->set_purged_infos_limit(1);
    for (const char* id : {"x", "y", "z"}) {
      db.write({{id, "{}"}});
      db.purge(id);
    }
    db.mapped = 0;
  }

  CHECK(retry_after_damage([&] { return db.read().count(0, everything); }) == 1000);
  CHECK(db.mapped == 1000);
}

TEST_CASE("an index goes on from where it was once a full disk has room again", "[index]") {
  // That leaves 256 KiB for updates to wait in.
  Indexed db(256);
  db.write_numbered(100);
  db.read();
  db.write({{"new", concat(R"({"rows":[[")", std::string(300'000, 'x'), R"(",1]]})")}});

  std::string failure;
  uint64_t stale_rows = 0;
  on_full_disk([&] {
    failure = error_of([&] { db.read(); });
    stale_rows = db.read(Freshness::stale).count(0, everything);
  });
  CHECK(failure == "insufficient_storage");
  CHECK(stale_rows == 100);

  db.mapped = 0;
  REQUIRE(eventually([&] { return error_of([&] { db.read(); }) == "no error"; }));
  CHECK(db.read().count(0, everything) == 101);
  CHECK(db.mapped < 100);
}

TEST_CASE("an index that nothing defines is cleared", "[index]") {
  Indexed db;
  db.write_numbered(10);
  db.read();
  db.indexes->clean_up(*db.database);
  CHECK(db.read(Freshness::stale).count(0) == 10);

  db.is_defined = false;
  db.indexes->notice(db.database->identity(), DatabaseEvent::updated);
  CHECK(eventually([&] { return !db.indexes->try_read(*db.database, *db.definition); }));
  db.restart([&] { CHECK(IndexStorage(db.index_folder()).list(std::nullopt).empty()); });
}

TEST_CASE("edits that do not fit in memory come back whole and in order", "[index]") {
  const TempFolder spool;
  std::mt19937 random(1);
  std::map<std::string, std::string> expected;
  {
    EditSorter sorter(2, 200'000, spool.path());
    for (int number = 0; number < 20'000; ++number) {
      const std::string key = concat(random(), '-', number);
      const std::string value(number % 5000 == 0 ? 300'000 : random() % 40, 'v');
      sorter.add(number % 100 == 99 ? 0 : 1, {key, value});
      if (number % 100 != 99) expected[key] = value;
    }
    sorter.sort();
    CHECK_FALSE(std::filesystem::is_empty(spool.path()));

    SortedEdits edits;
    edits.add(sorter.runs(1));
    std::vector<std::pair<const std::string, std::string>> found;
    for (; !edits.empty(); edits.pop()) found.emplace_back(edits.front().key, edits.front().value);
    CHECK(std::equal(found.begin(), found.end(), expected.begin(), expected.end()));
  }
  CHECK(std::filesystem::is_empty(spool.path()));
}

TEST_CASE("clients that write and query at once see their own writes, and whole documents", "[index]") {
  Indexed db;
  std::atomic<int> wrong_answers = 0;
  const auto transfer = [&](int client) {
    for (int round = 1; round <= 150; ++round) {
      db.write({{concat(client, '-', round),
                 concat(R"({"rows":[[)", padded_key(client), ",1],[[9,", round, "],-1]]}")}});
      const IndexReader stale = db.read(Freshness::stale_then_update);
      const IndexReader fresh = db.read();
      if (fresh.count(0, {bound_before(client), bound_before(client + 1)}) != uint64_t(round))
        ++wrong_answers;
      int balance = 0;
      stale.scan(0, everything, Direction::ascending, [&](const IndexRow& row) {
        balance += static_cast<int>(row.value.number());
        return true;
      });
      if (balance != 0) ++wrong_answers;
    }
  };
  {
    std::vector<std::jthread> clients;
    for (int client = 0; client < 6; ++client) clients.emplace_back(transfer, client);
  }
  CHECK(wrong_answers == 0);
  CHECK(db.mapped == 900);
}
