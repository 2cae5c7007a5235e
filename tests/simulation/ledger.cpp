#include "tests/simulation/ledger.hpp"

#include <algorithm>

#include "database/native_views.hpp"
#include "database/views.hpp"

namespace coppice::simulation {
namespace {

const std::string visits_id = "visits";
constexpr std::string_view views_design = R"({"views":{"balances":{"reduce":"_sum","map":
    "function (doc) { if (doc.from) { emit(doc.from, -doc.amount); emit(doc.to, doc.amount); } }"}}})";
constexpr std::string_view rules_design =
    R"({"merge":[{"selector":{"type":"visits"},"fields":{"n":"counter"}}]})";
constexpr size_t accounts = 4;
/// Long enough for the stream to cut a history.
constexpr size_t corrections_in_burst = replication::limits::shortest_cut + 2;

/// Calls `post` with each account, as JSON, and what the document adds to it.
void for_each_posting(JsonView document, FunctionRef<void(std::string_view, int64_t)> post) {
  if (!document["from"].exists()) return;
  post(document["from"].text(), -*document["amount"].integer());
  post(document["to"].text(), *document["amount"].integer());
}

std::string visits_body(int64_t count) { return json_object({{"type", "visits"}, {"n", count}}).text(); }

/// Each row as one line of text, sorted.
std::vector<std::string> query(const Database& database, std::string_view design, const ViewQuery& options) {
  std::vector<std::string> rows;
  for (const RowCursorPtr cursor = query_view(database, design, "balances", options); cursor->has_next();) {
    Payload text;
    cursor->append_next(text);
    const JsonView row = JsonView::trusted(text.text());
    rows.push_back(concat(row["key"].text(), row["id"].string(), '=', row["value"].text()));
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

void expect_rows(const std::vector<std::string>& rows, std::vector<std::string> expected) {
  std::sort(expected.begin(), expected.end());
  if (rows != expected)
    throw Fault{concat("A view gives ", to_json(rows).text(), ", not ", to_json(expected).text())};
}

}  // namespace

Leaves leaves_of(const Database& database) {
  Leaves leaves;
  for (const DocumentHead& head : database.store().read().changes(0, SIZE_MAX)) {
    for (const Revision& leaf : head.leaves) leaves[head.id].push_back(leaf.id);
  }
  return leaves;
}

void Ledger::install(const Database& database) const {
  std::vector<Document> documents;
  if (uses_javascript_)
    documents.push_back({.id = "_design/views", .body = Json::parse(views_design).text()});
  if (counts_visits_) {
    documents.push_back({.id = "_design/rules", .body = std::string(rules_design)});
    documents.push_back({.id = visits_id, .body = visits_body(0)});
  }
  database.store().write(std::move(documents), WriteMode::edit);
}

void Ledger::start(const Database& database) const {
  if (uses_javascript_) return;
  const auto map = [](const std::string& document, RowSource::Emit emit) {
    for_each_posting(JsonView::trusted(document), [&](std::string_view account, int64_t amount) {
      emit(0, JsonView::trusted(account), to_json(amount));
    });
  };
  database.folder().native_views().define(database, {.name = "balances", .reduce = "_sum", .map = map});
}

void Ledger::edit(Process& process) {
  process.use([&](const Database& database) {
    if (counts_visits_ && world_.one_in(3)) return count_visit(process, database);
    const std::string id = concat("transfer-", world_.below(transfers_));
    for (size_t left = world_.one_in(25) ? corrections_in_burst : 1; left > 0; --left)
      write_transfer(process, database, id);
  });
}

void Ledger::write_transfer(Process& process, const Database& database, const std::string& id) {
  const std::optional<Document> winner = database.store().winner(id);
  const bool exists = winner && !winner->deleted;
  Document document{.id = id, .deleted = exists && world_.one_in(6)};
  std::string receipt;
  if (exists) document.revs = {winner->rev()};
  if (!document.deleted) {
    document.body = json_object({{"from", concat('a', world_.below(accounts))},
                                 {"to", concat('a', world_.below(accounts))},
                                 {"amount", edits_.size() + 1}})
                        .text();
    if (world_.one_in(10)) {
      // A large one travels alone, as multipart.
      receipt =
          concat(edits_.size(),
                 std::string(world_.one_in(4) ? replication::limits::batched_attachment_bytes : 9, 'r'));
      document.attachments = {{.name = "receipt", .content = memory_content(receipt)}};
    } else if (exists) {
      document.attachments = winner->attachments;
      receipt = find_edit(id, winner->rev()).receipt;
    }
  }
  const RevId rev = database.put(document);
  record(process, {id, rev, winner ? winner->rev() : RevId(), document.body, document.deleted, receipt});
}

void Ledger::count_visit(Process& process, const Database& database) {
  const Document winner = database.get(visits_id).document;
  const std::string body = visits_body(*JsonView::trusted(winner.body)["n"].integer() + 1);
  record(process, {visits_id, database.put({.id = visits_id, .revs = {winner.rev()}, .body = body})});
  ++visits_tried_;
  if (!process.has_crashed()) ++visits_acknowledged_;
}

// The disk of a process that has crashed is no longer the host's, so there this promises nothing.
void Ledger::record(Process& process, Edit edit) {
  world_.log("r", process.host, " writes ", edit.id, ' ', edit.rev.str());
  process.disk.acknowledged.push_back(edits_.size());
  edits_.push_back(std::move(edit));
}

const Ledger::Edit& Ledger::find_edit(const std::string& id, const RevId& rev) const {
  for (const Edit& edit : edits_) {
    if (edit.rev == rev && edit.id == id) return edit;
  }
  throw Fault{concat("Nobody wrote ", id, ' ', rev.str())};
}

void Ledger::check_views(const Database& database) const {
  std::vector<std::string> rows;
  std::map<std::string, int64_t> balances;
  const DocumentReader reader = database.store().read();
  for (const Document& winner : reader.load_winners(reader.list({}, SIZE_MAX))) {
    for_each_posting(JsonView::trusted(winner.body), [&](std::string_view account, int64_t amount) {
      rows.push_back(concat(account, winner.id, '=', amount));
      balances[std::string(account)] += amount;
    });
  }
  std::vector<std::string> groups;
  for (const auto& [account, balance] : balances) groups.push_back(concat(account, '=', balance));

  const std::string_view design = uses_javascript_ ? "_design/views" : native_design_id;
  expect_rows(query(database, design, {.reduce = false}), rows);
  expect_rows(query(database, design, {.group = true}), groups);
  expect_rows(query(database, design, {}), std::vector<std::string>(rows.empty() ? 0 : 1, "null=0"));
}

void Ledger::check_contents(const Database& database) const {
  const DocumentReader reader = database.store().read();
  for (const DocumentHead& head : reader.changes(0, SIZE_MAX)) {
    if (is_design_id(head.id) || head.id == visits_id) continue;
    const RevTree tree = reader.record(head.id)->tree;
    std::vector<RevisionRef> leaves;
    for (const Revision& leaf : head.leaves) leaves.push_back({head.id, leaf});
    for (const Document& leaf : reader.load(leaves)) check_leaf(reader, tree, leaf);
  }
  if (counts_visits_ && !may_have_lost_visits_) check_visits(reader);
}

void Ledger::check_leaf(const DocumentReader& reader, const RevTree& tree, const Document& leaf) const {
  const Edit& edit = find_edit(leaf.id, leaf.rev());
  const std::string receipt =
      leaf.attachments.empty() ? "" : reader.open_attachment(leaf.attachments.front())->read_all();
  if (leaf.body != edit.body || leaf.deleted != edit.deleted || receipt != edit.receipt)
    throw Fault{concat(leaf.id, ' ', leaf.rev().str(), " is not as it was written")};
  const std::vector<const Revision*> history = tree.history(leaf.rev());
  for (size_t age = 0; age < history.size(); ++age) {
    const RevId parent = age + 1 < history.size() ? history[age + 1]->id : RevId();
    if (parent != find_edit(leaf.id, history[age]->id).parent)
      throw Fault{concat(leaf.id, ' ', history[age]->id.str(), " has the wrong parent")};
  }
}

void Ledger::check_visits(const DocumentReader& reader) const {
  // The base of a merge may be on no neighbour, and then the conflict rightly stands.
  if (reader.record(visits_id)->tree.has_conflict()) return;
  const std::string body = reader.winner(visits_id)->body;
  const int64_t count = *JsonView::trusted(body)["n"].integer();
  if (count < visits_acknowledged_ || count > visits_tried_)
    throw Fault{concat(visits_acknowledged_, " visits are counted as ", count)};
}

void Ledger::check_holds(const Database& database, const std::vector<size_t>& edits) const {
  const DocumentReader reader = database.store().read();
  for (const size_t number : edits) {
    const Edit& edit = edits_[number];
    const std::optional<DocumentRecord> record = reader.record(edit.id);
    if (!record || !record->tree.find(edit.rev))
      throw Fault{concat(edit.id, ' ', edit.rev.str(), " is lost")};
  }
}

}  // namespace coppice::simulation
