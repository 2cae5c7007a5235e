#include <sqlite3.h>

#include <fstream>
#include <future>

#include "bench/embedded/measure.hpp"

namespace bench {
namespace {

constexpr size_t batch_size = 1000;
constexpr size_t single_commits = 2000;
constexpr size_t writer_threads = 8;
/// Reads are timed over this many passes, after one that warms the caches.
constexpr int passes = 5;

using Lines = std::vector<std::string>;

Lines read_lines(const std::string& path) {
  Lines lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(std::move(line));
  require(!lines.empty(), path + " is empty");
  return lines;
}

struct Inputs {
  std::string folder;
  Lines documents = read_lines(folder + "/documents");
  Lines ids = read_lines(folder + "/ids");
  /// The same documents as arrays of batch_size.
  Lines batches = read_lines(folder + "/batches");
  Lines shuffled_ids = read_lines(folder + "/shuffled_ids");
  /// Each account's query, and then the row that it must give.
  Lines balances = read_lines(folder + "/balances");
};

template <class Pass>
double warm_rate(size_t count, const Pass& pass) {
  pass();
  return static_cast<double>(count * passes) / seconds([&] {
           for (int done = 0; done < passes; ++done) pass();
         });
}

class Sqlite {
 public:
  explicit Sqlite(const std::string& path) {
    check(sqlite3_open(path.c_str(), &db_));
    run("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
        "CREATE TABLE docs(id TEXT UNIQUE, seq INTEGER PRIMARY KEY, body TEXT)");
    insert_ = prepare("INSERT INTO docs(id, body) VALUES(?, ?)");
    get_ = prepare("SELECT body FROM docs WHERE id = ?");
    scan_ = prepare("SELECT id, seq, body FROM docs ORDER BY seq");
  }
  ~Sqlite() {
    for (sqlite3_stmt* statement : {insert_, get_, scan_}) sqlite3_finalize(statement);
    sqlite3_close(db_);
  }
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;

  void run(const char* sql) { check(sqlite3_exec(db_, sql, nullptr, nullptr, nullptr)); }

  void insert(const std::string& id, const std::string& body) {
    bind(insert_, 1, id);
    bind(insert_, 2, body);
    sqlite3_step(insert_);
    check(sqlite3_reset(insert_));
  }

  void get(const std::string& id) {
    bind(get_, 1, id);
    if (sqlite3_step(get_) != SQLITE_ROW || sqlite3_column_text(get_, 0) == nullptr)
      require(false, "no " + id);
    sqlite3_reset(get_);
  }

  size_t scan() {
    size_t count = 0;
    while (sqlite3_step(scan_) == SQLITE_ROW) count += sqlite3_column_text(scan_, 2) != nullptr ? 1 : 0;
    check(sqlite3_reset(scan_));
    return count;
  }

 private:
  void check(int code) const {
    if (code != SQLITE_OK) throw std::runtime_error(sqlite3_errmsg(db_));
  }
  sqlite3_stmt* prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(db_, sql, -1, &statement, nullptr));
    return statement;
  }
  static void bind(sqlite3_stmt* statement, int place, const std::string& text) {
    sqlite3_bind_text(statement, place, text.data(), static_cast<int>(text.size()), SQLITE_STATIC);
  }

  sqlite3* db_ = nullptr;
  sqlite3_stmt* insert_ = nullptr;
  sqlite3_stmt* get_ = nullptr;
  sqlite3_stmt* scan_ = nullptr;
};

void measure_sqlite(const std::string& folder, const Inputs& inputs) {
  const size_t count = inputs.ids.size();
  Sqlite db(folder + "/bench.sqlite");
  report("sqlite_insert", static_cast<double>(count) / seconds([&] {
                            for (size_t index = 0; index < count; ++index) {
                              if (index % batch_size == 0) db.run("BEGIN");
                              db.insert(inputs.ids[index], inputs.documents[index]);
                              if ((index + 1) % batch_size == 0) db.run("COMMIT");
                            }
                          }));
  report("sqlite_get", warm_rate(count, [&] {
           for (const std::string& id : inputs.shuffled_ids) db.get(id);
         }));
  report("sqlite_scan", warm_rate(count, [&] { require(db.scan() == count, "SQLite's scan is short"); }));

  Sqlite singles(folder + "/singles.sqlite");
  report("sqlite_commit", single_commits / seconds([&] {
                            for (size_t index = 0; index < single_commits; ++index)
                              singles.insert(inputs.ids[index], inputs.documents[index]);
                          }));
}

/// Counts the rows, and closes them.
template <class Visit>
size_t read_rows(coppice_rows* rows, const Visit& visit) {
  size_t count = 0;
  for (char* row = nullptr; call(coppice_next, rows, &row), row != nullptr; coppice_free(row), ++count)
    visit(row);
  coppice_close(rows);
  return count;
}

void measure_reads(coppice_db* db, const Inputs& inputs) {
  const size_t count = inputs.ids.size();
  const auto get_all = [&] {
    for (const std::string& id : inputs.shuffled_ids)
      coppice_free(call(coppice_get, db, coppice_name{id.data(), id.size()}, nullptr));
  };
  report("c_first_get", static_cast<double>(count) / seconds(get_all));
  report("c_get", warm_rate(count, get_all));
  report("c_scan", warm_rate(count, [&] {
           coppice_rows* const rows = call(coppice_changes, db, R"({"include_docs":true})");
           require(read_rows(rows, [](const char*) {}) == count, "The scan is short");
         }));

  coppice_free(call(coppice_put, db, read_lines(inputs.folder + "/design").front().c_str()));
  report("c_balance", warm_rate(inputs.balances.size() / 2, [&] {
           for (size_t line = 0; line < inputs.balances.size(); line += 2) {
             coppice_rows* const rows =
                 call(coppice_query, db, "ledger/balance", inputs.balances[line].c_str());
             bool is_right = false;
             read_rows(rows, [&](const char* row) { is_right = inputs.balances[line + 1] == row; });
             if (!is_right) require(false, "Wrong balance for " + inputs.balances[line]);
           }
         }));
}

double commit_rate(const std::string& folder, const Inputs& inputs, size_t threads) {
  coppice_db* const db = call(coppice_open, folder.c_str(), "bench", nullptr);
  const auto write = [&](size_t first) {
    for (size_t index = first; index < first + single_commits; ++index)
      coppice_free(call(coppice_put, db, inputs.documents.at(index).c_str()));
  };
  const double time = seconds([&] {
    std::vector<std::future<void>> writers;
    while (writers.size() < threads)
      writers.push_back(std::async(std::launch::async, write, writers.size() * single_commits));
    for (std::future<void>& writer : writers) writer.get();
  });
  coppice_close(db);
  return static_cast<double>(threads * single_commits) / time;
}

}  // namespace

void measure_rates(const std::string& folder, const std::string& inputs_folder) {
  const Inputs inputs{inputs_folder};
  measure_sqlite(folder, inputs);

  coppice_db* const db = call(coppice_open, (folder + "/coppice").c_str(), "bench", nullptr);
  report("c_insert", static_cast<double>(inputs.ids.size()) / seconds([&] {
                       for (const std::string& batch : inputs.batches)
                         coppice_free(call(coppice_put_many, db, batch.c_str(), nullptr));
                     }));
  measure_reads(db, inputs);
  coppice_close(db);
  report("c_commit", commit_rate(folder + "/singles", inputs, 1));
  report("c_threads", commit_rate(folder + "/threads", inputs, writer_threads));
}

}  // namespace bench
