#include "database/salvage.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "database/folder.hpp"
#include "database/merge/rules.hpp"
#include "database/rejected.hpp"
#include "database/restoring.hpp"
#include "engine/blob_store.hpp"
#include "engine/data_folder.hpp"
#include "engine/keys.hpp"
#include "engine/leveldb_remains.hpp"
#include "engine/records.hpp"
#include "support/json_writer.hpp"
#include "support/scope_exit.hpp"

namespace coppice {
namespace {

constexpr size_t batch_revisions = 1000;
constexpr size_t batch_bytes = size_t{8} << 20;

using Visit = FunctionRef<void(std::string_view key, std::string_view value)>;

void for_each_key(const Snapshot& snapshot, const KeyRange& range, Visit visit) {
  snapshot.scan(range, Direction::ascending, [&](std::string_view key, std::string_view value) {
    visit(key, value);
    return true;
  });
}

/// Ours, CouchDB's and PouchDB's. One that stayed would vouch for revisions that are lost.
bool is_checkpoint(const Document& local) {
  const JsonView body = JsonView::trusted(local.body);
  return body["session_id"].exists() && body["history"].is_array();
}

/// The first after `space` that has any key.
std::optional<uint64_t> next_space(const Snapshot& remains, uint64_t space) {
  std::optional<uint64_t> next;
  remains.scan({space_prefix(space + 1), "\xFF"}, Direction::ascending,
               [&](std::string_view key, std::string_view /*value*/) {
                 next = ByteReader(key).ordered();
                 return false;
               });
  return next;
}

/// Documents whose database has lost its name come back under a made-up one.
std::vector<DatabaseIdentity> find_databases(const Snapshot& remains) {
  std::vector<DatabaseIdentity> databases;
  std::set<uint64_t> accounted_for;
  for_each_key(remains, all_keys(folder_space, KeyKind::database),
               [&](std::string_view key, std::string_view value) {
                 accounted_for.insert(databases.emplace_back(decode_identity(key_name(key), value)).space);
               });
  for_each_key(
      remains, all_keys(folder_space, KeyKind::deleted_space),
      [&](std::string_view key, std::string_view /*value*/) { accounted_for.insert(key_number(key)); });
  for (auto space = next_space(remains, folder_space); space; space = next_space(remains, *space)) {
    if (!accounted_for.contains(*space))
      databases.push_back({.name = concat("salvaged-", *space), .space = *space});
  }
  return databases;
}

/// Copies one database, through the write path that a restore takes, which builds all that is derived.
class DatabaseSalvage {
 public:
  using OnProgress = FunctionRef<void(const SalvagedDatabase&)>;

  DatabaseSalvage(const std::shared_ptr<const Snapshot>& remains, BlobStore& blobs, uint64_t space,
                  Database target, OnProgress on_progress)
      : remains_(*remains),
        reader_(remains, blobs, space),
        space_(space),
        target_(std::move(target)),
        on_progress_(on_progress) {}

  SalvagedDatabase run() {
    copy_settings();
    find_newer_changes();
    // Merge rules come first, as they say whether ancestors are wanted.
    copy_documents(IdRange{std::string(design_prefix), KeyRange::with_prefix(design_prefix).end});
    copy_documents({.end = std::string(design_prefix)});
    copy_documents({.begin = KeyRange::with_prefix(design_prefix).end});
    copy_local_documents();
    copy_rejected(reader_, target_.store());
    return std::move(result_);
  }

 private:
  void copy_settings() {
    if (std::string state; remains_.get(make_key(space_, KeyKind::state), state))
      target_.store().set_revs_limit(decode_state(state).revs_limit);
    if (const auto security = reader_.setting("security")) target_.set_security(JsonView::trusted(*security));
    if (const auto origin = reader_.setting("attachment_origin"))
      target_.store().set_setting("attachment_origin", *origin);
  }

  /// A change row names a document's leaves too, so it stands in for a tree that is lost.
  void find_newer_changes() {
    for_each_key(remains_, all_keys(space_, KeyKind::change),
                 [&](std::string_view key, std::string_view value) {
                   DocumentHead row = decode_change(key_number(key), value);
                   const std::optional<DocumentRecord> record = reader_.record(row.id);
                   if (!record || record->sequence < row.sequence)
                     newer_leaves_[row.id] = std::move(row.leaves);
                 });
  }

  void copy_documents(const IdRange& ids) {
    for_each_key(remains_, ids.under(make_key(space_, KeyKind::document)),
                 [&](std::string_view key, std::string_view value) {
                   const std::string id(key_name(key));
                   const RevTree tree = decode_record(value).tree;
                   const auto newer = newer_leaves_.extract(id);
                   copy_document(id, newer ? newer.mapped() : tree.leaves(), tree);
                 });
    for (const auto& [id, leaves] : newer_leaves_) {
      if (id >= ids.begin && id < ids.end) copy_document(id, leaves, {});
    }
    flush();
  }

  void copy_document(const std::string& id, const std::vector<Revision>& leaves, const RevTree& tree) {
    const size_t before = batch_.size();
    std::set<RevId> ancestors;
    for (const Revision& leaf : leaves) {
      if (std::optional<LostRevision> lost = add(id, leaf, tree)) {
        result_.lost.push_back(std::move(*lost));
      } else if (!target_.merge_rules()->empty()) {
        for (const Revision* ancestor : tree.history(leaf.id)) {
          if (ancestor->id != leaf.id && ancestor->body != 0) ancestors.insert(ancestor->id);
        }
      }
    }
    for (const RevId& ancestor : ancestors) add(id, *tree.find(ancestor), tree);
    if (batch_.size() > before) ++result_.documents;
    if (batch_.size() >= batch_revisions || batch_bytes_ >= batch_bytes) flush();
  }

  /// A revision is saved whole or not at all, since no peer would send one again that is here.
  std::optional<LostRevision> add(const std::string& id, const Revision& revision, const RevTree& tree) {
    std::string stored;
    if (!remains_.get(make_key(space_, KeyKind::body, revision.body), stored))
      return LostRevision{id, revision.id, "Its body is lost."};
    Document document{.id = id, .revs = {revision.id}, .deleted = revision.deleted};
    decode_body(stored, document);
    for (const Revision* ancestor : tree.history(revision.id)) {
      if (ancestor->id != revision.id) document.revs.push_back(ancestor->id);
    }
    for (Attachment& attachment : document.attachments) {
      if (!open(attachment))
        return LostRevision{id, revision.id, concat("Its attachment ", attachment.name, " is lost."),
                            Json::trusted(document.body)};
      batch_bytes_ += attachment.length;
    }
    batch_bytes_ += document.body.size();
    batch_.push_back(std::move(document));
    return std::nullopt;
  }

  bool open(Attachment& attachment) const try {
    attachment.content = reader_.open_attachment(attachment);
    attachment.content->for_each_chunk([](std::string_view /*verified*/) {});
    return true;
  } catch (const Error& error) {
    attachment.claim = AttachmentClaim::elsewhere;
    return error.name() == "attachment_elsewhere";
  }

  void flush() {
    for (WriteResult& written : target_.write(std::exchange(batch_, {}), WriteMode::replicate)) {
      if (written.error)
        result_.lost.push_back({std::move(written.id), written.rev, written.error->reason()});
    }
    batch_bytes_ = 0;
    on_progress_(result_);
  }

  void copy_local_documents() {
    for (IdRange rest;;) {
      std::vector<Document> page = reader_.list_local(rest, batch_revisions);
      if (page.empty()) return;
      rest.resume_after(page.back().id);
      std::erase_if(page, is_checkpoint);
      target_.store().write(std::move(page), WriteMode::edit);
    }
  }

  const Snapshot& remains_;
  const DocumentReader reader_;
  const uint64_t space_;
  const Database target_;
  const OnProgress on_progress_;
  SalvagedDatabase result_{target_.name()};
  std::map<std::string, std::vector<Revision>> newer_leaves_;
  std::vector<Document> batch_;
  uint64_t batch_bytes_ = 0;
};

/// The server's configuration and admins are among them.
void copy_folder_settings(const Snapshot& remains, Engine& target) {
  for_each_key(
      remains, all_keys(folder_space, KeyKind::setting),
      [&](std::string_view key, std::string_view value) { target.set_setting(key_name(key), value); });
}

/// Keeps others out, and refuses a newer format. Nothing if even that much is damaged, or the disk is
/// read-only.
std::optional<DataFolder> hold(const std::string& path) {
  if (!std::filesystem::is_directory(path + "/documents")) throw not_found(path + " is not a data folder.");
  try {
    if (is_data_folder(path)) return DataFolder(path);
  } catch (const Error& error) {
    if (error.name() != "corruption" && error.name() != "io_error") throw;
  }
  return std::nullopt;
}

}  // namespace

void LostRevision::write_json(JsonWriter& writer) const {
  writer.begin_object().field("id", id).field("rev", rev).field("reason", reason);
  if (body.exists()) writer.field("body", body);
  writer.end_object();
}

void SalvagedDatabase::write_json(JsonWriter& writer) const {
  writer.begin_object()
      .field("database", name)
      .field("documents", documents)
      .field("lost", lost)
      .end_object();
}

bool SalvageReport::is_whole() const {
  return damaged_files.empty() && std::all_of(databases.begin(), databases.end(),
                                              [](const SalvagedDatabase& one) { return one.lost.empty(); });
}

void SalvageReport::write_json(JsonWriter& writer) const {
  writer.begin_object().field("ok", is_whole()).field("damaged_files", damaged_files);
  writer.field("databases", databases).end_object();
}

SalvageReport salvage(const std::string& damaged_folder, const std::string& new_folder,
                      FunctionRef<void(const SalvagedDatabase&)> on_progress) {
  const std::optional<DataFolder> held = hold(damaged_folder);
  if (is_data_folder(new_folder)) throw Error("file_exists", new_folder + " is a data folder already.");
  // What was once accepted is saved, whatever the limits were.
  Folder folder(new_folder, {.settings = {.max_document_size = UINT64_MAX,
                                          .max_attachment_size = UINT64_MAX,
                                          .max_document_id_length = UINT64_MAX}});
  const std::string scratch = folder.engine().spool_folder() + "/salvage";
  const ScopeExit clear_scratch([&] {
    std::error_code ignored;
    std::filesystem::remove_all(scratch, ignored);
  });
  const Remains remains = read_remains(damaged_folder + "/documents", scratch);
  const std::unique_ptr<BlobStore> blobs = open_file_blob_store(damaged_folder + "/attachments", {});

  SalvageReport report{.damaged_files = remains.damaged_files};
  copy_folder_settings(*remains.snapshot, folder.engine());
  for (const DatabaseIdentity& identity : find_databases(*remains.snapshot)) {
    folder.engine().create(identity.name, identity.properties);
    Database target = folder.open(identity.name, restoring(User::admin()));
    report.databases.push_back(
        DatabaseSalvage(remains.snapshot, *blobs, identity.space, std::move(target), on_progress).run());
  }
  return report;
}

}  // namespace coppice
