#include "http/auth/auth_design.hpp"

#include <algorithm>

namespace coppice::http {
namespace {

constexpr std::string_view design_id = "_design/_auth";
constexpr std::string_view design_body =
    R"({"language":"javascript","validate_doc_update":"function () { /* The rules for users are built in. */ }"})";
/// As in CouchDB, whoever has just created the database finds it empty.
constexpr std::chrono::seconds delay_after_creation{1};

/// The same on every server, and the lowest there is, so that in a CouchDB it never wins over the real one.
RevId own_revision() { return RevId::parse("1-00000000000000000000000000000000"); }

std::shared_ptr<DocumentStore> users_store(Folder& folder) {
  return folder.engine().find(folder.settings()->users_database);
}

std::optional<DocumentHead> design_head(const DocumentStore& store) {
  return std::move(store.read().heads({&design_id, 1}).front());
}

}  // namespace

AuthDesign::AuthDesign(Folder& folder, Config& config)
    : folder_(folder),
      watching_config_(config.watch([this] { provide_soon(); })),
      watching_users_(folder.watch([this](const DatabaseIdentity& database, DatabaseEvent event) {
        if (database.name != folder_.settings()->users_database) return;
        if (event == DatabaseEvent::created) provide_soon();
        if (event == DatabaseEvent::updated && !will_make_way_.exchange(true))
          queue_.post([this] { make_way(); });
      })) {
  provide();
}

void AuthDesign::provide_soon() {
  if (!will_provide_.exchange(true)) queue_.post([this] { provide(); }, delay_after_creation);
}

void AuthDesign::provide() {
  will_provide_ = false;
  const std::shared_ptr<DocumentStore> store = users_store(folder_);
  if (!store || design_head(*store)) return;
  Document design{.id = std::string(design_id), .revs = {own_revision()}};
  design.body = design_body;
  store->write({std::move(design)}, WriteMode::replicate);
}

void AuthDesign::make_way() {
  will_make_way_ = false;
  const std::shared_ptr<DocumentStore> store = users_store(folder_);
  const std::optional<DocumentHead> head = store ? design_head(*store) : std::nullopt;
  if (!head || head->leaves.size() == 1) return;
  const auto is_own = [](const Revision& leaf) { return leaf.id == own_revision(); };
  if (std::any_of(head->leaves.begin(), head->leaves.end(), is_own))
    store->purge({Purge{.id = std::string(design_id), .revs = {own_revision()}}});
}

}  // namespace coppice::http
