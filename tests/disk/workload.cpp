#include "tests/disk/workload.hpp"

#include <random>
#include <thread>

#include "database/check.hpp"
#include "database/views.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"

namespace coppice {
namespace {

const std::string design_id = "_design/d";
constexpr std::string_view design =
    R"json({"views":{"v":{"map":"(doc) => emit(doc._id, doc.text)"}},"autoupdate":false})json";

std::vector<Database> databases_of(Folder& folder) {
  std::vector<std::string> names;
  folder.engine().list({}, [&](const DatabaseIdentity& database) {
    names.push_back(database.name);
    return true;
  });
  std::vector<Database> databases;
  for (const std::string& name : names) databases.push_back(folder.open(name));
  return databases;
}

std::string key_of(std::string_view database, const Document& leaf) {
  return concat(database, '/', leaf.id, ' ', leaf.rev().str());
}

std::string describe(const Document& leaf) {
  Hasher hasher(DigestKind::sha256);
  hasher.update(leaf.body);
  for (const Attachment& attachment : leaf.attachments) hasher.update(attachment.content->read_all());
  return concat(leaf.deleted ? "deleted " : "", to_hex(hasher.finish()));
}

size_t count_rows(const Database& database) {
  size_t rows = 0;
  for (const RowCursorPtr cursor = query_view(database, design_id, "v", {}); cursor->has_next(); ++rows) {
    Payload row;
    cursor->append_next(row);
  }
  return rows;
}

/// Makes up the steps, and keeps the model that they are checked against.
class Planner {
 public:
  Planner(uint64_t seed, std::vector<Workload::Step>& steps) : random_(seed), steps_(steps) {}

  void plan() {
    restart();
    create("main");
    write("main", {{.id = design_id, .revs = {new_rev(1)}, .body = std::string(design)}});
    create("doomed");
    upload("doomed");
    using Planning = void (*)(Planner&);
    std::vector<Planning> rest = {[](Planner& self) { self.remove("doomed"); },
                                  [](Planner& self) { self.settings(); }};
    for (int round = 0; round < 2; ++round) {
      rest.insert(rest.end(), 4, [](Planner& self) { self.edit(); });
      rest.insert(rest.end(), 2, [](Planner& self) { self.upload("main"); });
      rest.insert(rest.end(), 2, [](Planner& self) { self.update_index(); });
      rest.push_back([](Planner& self) { self.compact(); });
      rest.push_back([](Planner& self) { self.restart(); });
    }
    for (size_t left = rest.size(); left > 0; --left) {
      std::swap(rest[below(left)], rest[left - 1]);
      rest[left - 1](*this);
    }
    import_many();
    edit();
    update_index();
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  RevId new_rev(uint64_t generation) { return {generation, concat('r', ++revisions_)}; }

  std::string noise(size_t size) {
    std::string text;
    while (text.size() < size) text += concat(random_());
    return text;
  }

  void add(std::string name, std::function<void(Workload::Site&)> perform) {
    steps_.push_back(
        {std::move(name), std::move(perform), steps_.empty() ? Contents() : steps_.back().after, model_});
  }

  void restart() {
    add("start", [](Workload::Site& site) { site.folder.emplace(site.path, cramped_folder()); });
  }

  void create(const std::string& name) {
    model_[name];
    add("create a database", [name](Workload::Site& site) { site.folder->open_or_create(name); });
  }

  void remove(const std::string& name) {
    std::erase_if(model_, [&](const auto& entry) { return entry.first.starts_with(name); });
    add("delete a database", [name](Workload::Site& site) {
      if (site.folder->find(name)) site.folder->remove(name);
    });
  }

  void settings() {
    const Json security = Json::parse(R"({"members":{"names":["nurse"]}})");
    model_["main/_security"] = security.text();
    add("set security",
        [security](Workload::Site& site) { site.folder->open("main").set_security(security); });
    model_["main/_local/note"] = R"({"at":1})";
    add("write a local document", [](Workload::Site& site) {
      site.folder->open("main").put({.id = "_local/note", .body = R"({"at":1})"});
    });
  }

  /// The next revision of one of a few documents. Now and then it starts a conflict.
  Document revise(const std::string& database, std::string id) {
    std::vector<RevId>& history = histories_[database + id];
    if (below(6) == 0) history.clear();
    if (!history.empty()) model_.erase(key_of(database, {.id = id, .revs = history}));
    history.insert(history.begin(), new_rev(history.size() + 1));
    return {.id = std::move(id), .revs = history};
  }

  void edit() {
    std::vector<Document> documents;
    for (size_t number = below(4); number < 12; number += 1 + below(4)) {
      Document& document = documents.emplace_back(revise("main", concat("doc", number)));
      document.deleted = below(8) == 0;
      // The large ones span the blocks of a log.
      document.body = json_object({{"text", noise(below(below(8) == 0 ? 40'000 : 2000))}}).text();
    }
    write("main", std::move(documents));
  }

  /// Enough for the log to be synced on another thread.
  void import_many() {
    std::vector<Document> documents;
    for (size_t number = 0; number < 200; ++number)
      documents.push_back(revise("main", concat("row", number)));
    write("main", std::move(documents));
  }

  /// In the store, in a file of its own, or in one that was spooled first. Some are largely zeros, as holes
  /// are.
  void upload(const std::string& database) {
    constexpr size_t sizes[] = {3000, 40'000, 140'000};
    const size_t size = sizes[uploads_++ % std::size(sizes)];
    std::string bytes = noise(below(2) == 0 ? size : 100);
    bytes.resize(size);
    Document document = revise(database, concat("photo", below(2)));
    document.attachments = {{.name = "file", .content = memory_content(bytes)}};
    model_[key_of(database, document)] = describe(document);
    add("upload an attachment", [database, document, bytes](Workload::Site& site) {
      ContentWriter upload(site.folder->engine().spool_folder());
      upload.append(bytes);
      Document spooled = document;
      spooled.attachments.front().content = upload.finish();
      site.folder->open(database).put(std::move(spooled), WriteMode::replicate);
    });
  }

  // Revisions are given, so that a write that is repeated is harmless.
  void write(const std::string& database, std::vector<Document> documents) {
    for (const Document& document : documents) model_[key_of(database, document)] = describe(document);
    add("commit", [database, documents = std::move(documents)](Workload::Site& site) {
      site.folder->open(database).write(documents, WriteMode::replicate);
    });
  }

  void update_index() {
    add("update an index", [](Workload::Site& site) { count_rows(site.folder->open("main")); });
  }

  void compact() {
    add("compact", [](Workload::Site& site) {
      const Database database = site.folder->open("main");
      database.store().compact();
      compact_views(database, design_id);
      while (view_index_info(database, design_id)["compact_running"].is_true())
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    });
  }

  std::mt19937_64 random_;
  std::vector<Workload::Step>& steps_;
  Contents model_;
  std::map<std::string, std::vector<RevId>> histories_;
  size_t revisions_ = 0;
  size_t uploads_ = 1;
};

}  // namespace

Workload::Workload(uint64_t seed) { Planner(seed, steps).plan(); }

FolderOptions cramped_folder() {
  return {.engine = {.store = {.write_buffer_bytes = 64 << 10}}, .index_memory_divisor = 128};
}

Contents read_contents(Folder& folder) {
  Contents contents;
  for (const Database& database : databases_of(folder)) {
    const std::string& name = database.name();
    contents[name];
    const DocumentReader reader = database.store().read();
    if (const auto security = reader.setting("security")) contents[name + "/_security"] = *security;
    for (const Document& local : reader.list_local({}, SIZE_MAX))
      contents[concat(name, '/', local.id)] = local.body;
    std::vector<RevisionRequest> requests;
    for (const DocumentHead& head : reader.changes(0, SIZE_MAX))
      requests.push_back({head.id, RevisionRequest::Which::all_leaves});
    database.read(requests, {.attachments = true}, [&](size_t /*index*/, std::span<ReadResult> leaves) {
      for (const ReadResult& leaf : leaves) contents[key_of(name, leaf.document)] = describe(leaf.document);
      return true;
    });
  }
  return contents;
}

std::string first_difference(const Contents& found, const Contents& expected) {
  for (const auto& [key, value] : expected) {
    if (!found.contains(key)) return key + " is missing";
    if (found.at(key) != value) return key + " is wrong";
  }
  for (const auto& [key, value] : found) {
    if (!expected.contains(key)) return key + " should not be there";
  }
  return {};
}

std::string check_folder(Folder& folder) {
  for (const Database& database : databases_of(folder)) {
    DatabaseCheck check(database);
    while (check.step()) {
    }
    if (check.report().fault_count > 0) return to_json(check.report()).text();
  }
  return check_views(folder);
}

std::string check_views(Folder& folder) {
  for (const Database& database : databases_of(folder)) {
    if (!database.designs()->empty() && count_rows(database) != database.store().state().doc_count - 1)
      return "The view does not have a row for each document.";
  }
  return {};
}

}  // namespace coppice
