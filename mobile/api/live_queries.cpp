#include "database/live_query.hpp"
#include "mobile/api/callbacks.hpp"
#include "mobile/api/session.hpp"
#include "mobile/api/views.hpp"

namespace coppice::mobile {
namespace {

class QueryHook final : public Worker {
 public:
  QueryHook(SessionPtr session, LiveQuery query, Listener listener)
      : session_(std::move(session)), listener_(std::move(listener)), query_(std::move(query)) {}

 private:
  void start() override {
    watching_ = query_.watch([this] { wake(); });
    wake();
  }

  bool step() override {
    if (const std::optional<LiveResult> result = query_.next()) listener_.call(result->json.text());
    return false;
  }

  void fail(const Error& error) override { listener_.call(error_json(error).text()); }

  const SessionPtr session_;
  const Listener listener_;
  LiveQuery query_;
  Subscription watching_;
};

coppice_hook* watch(coppice_db* db, const coppice_listener& listener, coppice_error** error,
                    FunctionRef<LiveQuery(const Database&)> make_query) {
  Listener owned(listener);
  return guarded(error, [&] {
    const SessionPtr session = session_of(db);
    require(owned.exists(), "listener.call");
    const auto hook = std::make_shared<QueryHook>(session, make_query(session->database), std::move(owned));
    return static_cast<coppice_hook*>(Hook::install(hook, db));
  });
}

}  // namespace
}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

coppice_hook* coppice_watch_query(coppice_db* db, const char* view, const char* options,
                                  coppice_listener listener, coppice_error** error) {
  return watch(db, listener, error, [&](const Database& database) {
    const ViewName name(view);
    return LiveQuery(database, name.design_id, name.view, view_query_argument(options));
  });
}

coppice_hook* coppice_watch_find(coppice_db* db, const char* query, coppice_listener listener,
                                 coppice_error** error) {
  return watch(db, listener, error, [&](const Database& database) {
    return LiveQuery(database, mango::FindQuery::parse(json_argument(query, "query")));
  });
}
