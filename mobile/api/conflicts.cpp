#include "database/conflict_resolver.hpp"
#include "mobile/api/callbacks.hpp"
#include "mobile/api/session.hpp"
#include "support/json_writer.hpp"
#include "support/log.hpp"
#include "support/options.hpp"

namespace coppice::mobile {
namespace {

class ResolverHook final : public Worker {
 public:
  ResolverHook(SessionPtr session, Function choose)
      : session_(std::move(session)), choose_(std::move(choose)), resolver_(session_->database) {}

 private:
  void start() override {
    watching_ = session_->database.store().watch([this] { wake(); });
    wake();
  }

  bool step() override {
    return resolver_.step(
        [this](const Conflict& conflict) { return choose_.call(to_json(conflict).text()); });
  }

  void fail(const Error& error) override {
    write_log(LogLevel::warning,
              concat("The resolver of ", session_->database.name(), " has stopped: ", error.reason()));
  }

  const SessionPtr session_;
  const Function choose_;
  ConflictResolver resolver_;
  Subscription watching_;
};

}  // namespace
}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

char* coppice_conflicts(coppice_db* db, const char* options, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    const Options given(options_argument(options), {"start_key", "limit"});
    return give(to_json(list_conflicts(session->database, given.text("start_key"),
                                       given.count("limit").value_or(default_conflict_page))));
  });
}

char* coppice_conflict(coppice_db* db, coppice_name id, coppice_error** error) {
  return guarded(
      error, [&] { return give(to_json(read_conflict(session_of(db)->database, name_argument(id, "id")))); });
}

char* coppice_resolve(coppice_db* db, coppice_name id, const char* resolution, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    const std::string_view name = name_argument(id, "id");
    return give_saved(name, resolve_conflict(session->database, name,
                                             Resolution::parse(json_argument(resolution, "resolution"))));
  });
}

coppice_hook* coppice_resolve_with(coppice_db* db, coppice_function resolver, coppice_error** error) {
  Function owned(resolver);
  return guarded(error, [&] {
    const auto session = session_of(db);
    require(owned.exists(), "resolver.call");
    return static_cast<coppice_hook*>(
        Hook::install(std::make_shared<ResolverHook>(session, std::move(owned)), db));
  });
}
