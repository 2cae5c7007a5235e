#include "database/folder.hpp"
#include "database/info.hpp"
#include "replicator/replica/replica.hpp"

namespace coppice::replication {
namespace {

class LocalReplica final : public Replica {
 public:
  explicit LocalReplica(Database database) : database_(std::move(database)) {}

  Json info() override { return database_info(database_); }

  LeafPage changes(const std::string& since, RowSequences sequences) override {
    ChangesCursor cursor(database_, {.since = since, .style = ChangesStyle::all_docs});
    LeafPage page;
    for (Change& change : cursor.next().rows) {
      if (sequences == RowSequences::with)
        page.sequences.push_back(sequence_text(database_.store(), change.sequence));
      page.rows.push_back(Leaves::of(std::move(change)));
    }
    page.last_seq = cursor.last_seq();
    page.is_last = cursor.is_caught_up();
    return page;
  }

  Json digests(const DigestQuery& query) override { return digest_leaves(database_, query); }

  std::set<std::string> unknown(std::span<const Leaves> documents) override {
    std::vector<DocumentRevisions> offered;
    for (const Leaves& leaves : documents) offered.push_back({leaves.id, leaves.revs});
    std::set<std::string> ids;
    for (MissingRevisions& lacked : database_.revs_diff(offered)) ids.insert(std::move(lacked.id));
    return ids;
  }

  Json setting(Setting which) override {
    return which == Setting::security ? Json(database_.security()->json())
                                      : to_json(database_.store().state().revs_limit);
  }

  void set(Setting which, JsonView value) override {
    if (which == Setting::security) return database_.set_security(value);
    const int64_t limit = value.integer().value_or(0);
    if (limit <= 0) throw bad_request("`revs_limit` must be positive integer");
    database_.store().set_revs_limit(static_cast<uint64_t>(limit));
  }

  std::vector<Document> local_documents(const std::string& after) override {
    IdRange range;
    range.resume_after(after);
    return database_.store().read().list_local(range, local_documents_per_page);
  }

  void write_local(std::vector<Document> documents) override {
    for (const WriteResult& result : database_.write(std::move(documents))) {
      if (result.error) throw Error(*result.error);
    }
  }

  bool translates_positions() override { return true; }
  PositionMap position_map() override { return read_position_map(database_); }
  void save(const PositionMap& map) override { save_position_map(database_, map); }

 private:
  Database database_;
};

class LocalServer final : public Server {
 public:
  explicit LocalServer(Folder& folder) : folder_(folder) {}

  std::vector<std::string> database_names() override {
    std::vector<std::string> names;
    folder_.engine().list({}, [&](const DatabaseIdentity& database) {
      names.push_back(database.name);
      return true;
    });
    return names;
  }

  std::vector<std::string> update_seqs(std::span<const std::string> names) override {
    std::vector<std::string> sequences;
    for (const std::string& name : names) {
      const auto store = folder_.engine().find(name);
      sequences.push_back(store ? sequence_text(*store, store->state().update_seq) : "");
    }
    return sequences;
  }

  void create(const std::string& name, JsonView props) override {
    folder_.create(name, User::admin(), {.partitioned = props["partitioned"].is_true()});
  }
  void remove(const std::string& name) override { folder_.remove(name); }

  std::unique_ptr<Replica> open(const std::string& name) override {
    return local_replica(folder_.open(name));
  }
  Address address_of(const std::string& name) override { return LocalAddress{&folder_, name}; }

 private:
  Folder& folder_;
};

}  // namespace

std::unique_ptr<Replica> local_replica(Database database) {
  return std::make_unique<LocalReplica>(std::move(database));
}

std::unique_ptr<Server> local_server(Folder& folder) { return std::make_unique<LocalServer>(folder); }

}  // namespace coppice::replication
