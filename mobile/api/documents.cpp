#include "database/transaction.hpp"
#include "mobile/api/callbacks.hpp"
#include "mobile/api/session.hpp"
#include "support/json_writer.hpp"
#include "support/options.hpp"
#include "support/scope_exit.hpp"

namespace coppice::mobile {
namespace {

Document document_argument(const char* text) { return parse_document(json_argument(text, "document")); }

std::vector<Document> documents_argument(const char* text) {
  const Json array = json_argument(text, "documents");
  if (!array.view().is_array()) throw bad_request("The documents must be a JSON array.");
  std::vector<Document> documents;
  for (const JsonView element : array.view().elements()) documents.push_back(parse_document(element));
  return documents;
}

Json json_or_null(const std::optional<Document>& document) {
  return document ? document_json(*document) : Json::trusted("null");
}

char* give_results(const std::vector<WriteResult>& results) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  for (const WriteResult& result : results) {
    writer.begin_object().field("id", result.id);
    if (result.error) {
      writer.field("error", result.error->name()).field("reason", result.error->reason());
    } else {
      writer.field("rev", result.rev);
    }
    writer.end_object();
  }
  writer.end_array();
  return give(text);
}

char* get_with_options(const Database& database, std::string_view id, const char* options) {
  const Options given(options_argument(options),
                      {"rev", "revs", "revs_info", "conflicts", "deleted_conflicts", "attachments"});
  const ReadOptions read{.revs = given.flag("revs"),
                         .attachments = given.flag("attachments"),
                         .revs_info = given.flag("revs_info"),
                         .conflicts = given.flag("conflicts"),
                         .deleted_conflicts = given.flag("deleted_conflicts")};
  const ReadResult result =
      database.get(id, given.has("rev") ? RevId::parse(given.text("rev")) : RevId(), read);
  return give(document_json(result.document, result.format(read)));
}

/// It is closed before the transaction that it points to ends.
class OpenTransaction final : public Object {
 public:
  explicit OpenTransaction(DocumentTransaction& transaction) : transaction_(&transaction) {}

  template <class Action>
  auto use(const Action& action) {
    const std::lock_guard lock(mutex_);
    if (transaction_ == nullptr) throw Error("closed", "The transaction has ended.");
    return action(*transaction_);
  }

  void close() override {
    const std::lock_guard lock(mutex_);
    transaction_ = nullptr;
  }

 private:
  std::mutex mutex_;
  DocumentTransaction* transaction_;
};

}  // namespace
}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

char* coppice_get(coppice_db* db, coppice_name id, const char* options, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    if (options != nullptr) return get_with_options(session->database, name_argument(id, "id"), options);
    return give(document_json(session->database.get(name_argument(id, "id")).document));
  });
}

char* coppice_put(coppice_db* db, const char* document, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    std::vector<Document> one;
    one.push_back(document_argument(document));
    WriteResult result = std::move(session->database.write(std::move(one)).front());
    if (result.error) throw std::move(*result.error);
    return give_saved(result.id, result.rev);
  });
}

char* coppice_delete(coppice_db* db, coppice_name id, const char* rev, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    const std::string_view name = name_argument(id, "id");
    require(rev != nullptr, "rev");
    // A write alone would make a tombstone for a document that never was.
    session->database.get(name);
    return give_saved(
        name, session->database.put({.id = std::string(name), .revs = {rev_argument(rev)}, .deleted = true}));
  });
}

char* coppice_put_many(coppice_db* db, const char* documents, const char* options, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    const Options given(options_argument(options), {"new_edits", "all_or_nothing"});
    const WriteMode mode = given.flag("new_edits", true) ? WriteMode::edit : WriteMode::replicate;
    return give_results(given.flag("all_or_nothing")
                            ? write_all_or_nothing(session->database, documents_argument(documents), mode)
                            : session->database.write(documents_argument(documents), mode));
  });
}

char* coppice_update(coppice_db* db, coppice_name id, coppice_function edit, coppice_error** error) {
  const Function owned(edit);
  return guarded(error, [&] {
    const auto session = session_of(db);
    require(owned.exists(), "edit.call");
    const std::string_view name = name_argument(id, "id");
    const std::optional<RevId> rev =
        update_document(session->database, name, [&](const std::optional<Document>& now) {
          const Json reply = owned.call(json_or_null(now).text());
          return reply.exists() ? std::optional(parse_document(reply)) : std::nullopt;
        });
    return rev ? give_saved(name, *rev) : give("null");
  });
}

bool coppice_purge(coppice_db* db, coppice_name id, coppice_error** error) {
  return guarded(error, [&] { purge_document(session_of(db)->database, name_argument(id, "id")); });
}

char* coppice_transact(coppice_db* db, bool (*body)(void*, coppice_transaction*), void* context,
                       coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    require(body != nullptr, "body");
    return give_results(transact(session->database, [&](DocumentTransaction& transaction) {
      const auto open = std::make_shared<OpenTransaction>(transaction);
      auto* const handle = add<coppice_transaction>(open, nullptr);
      const ScopeExit end([&] {
        open->close();
        coppice_close(handle);
      });
      const CallbackScope scope;
      if (!body(context, handle)) throw cancelled_error();
    }));
  });
}

char* coppice_transaction_get(coppice_transaction* transaction, coppice_name id, coppice_error** error) {
  return guarded(error, [&] {
    return find<OpenTransaction>(transaction, "transaction")->use([&](DocumentTransaction& open) {
      return give(json_or_null(open.get(name_argument(id, "id"))));
    });
  });
}

bool coppice_transaction_put(coppice_transaction* transaction, const char* document, coppice_error** error) {
  return guarded(error, [&] {
    find<OpenTransaction>(transaction, "transaction")->use([&](DocumentTransaction& open) {
      open.put(document_argument(document));
    });
  });
}
