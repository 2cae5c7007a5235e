#include "mobile/api/views.hpp"

#include "database/all_docs.hpp"
#include "database/native_views.hpp"
#include "database/views.hpp"
#include "mobile/api/callbacks.hpp"
#include "mobile/api/rows.hpp"
#include "support/scope_exit.hpp"

namespace coppice::mobile {
namespace {

/// An index is locked while it is mapped, so a query from a map function could wait for itself.
thread_local bool is_mapping = false;

class ViewRows final : public Rows {
 public:
  ViewRows(const SessionPtr& session, RowCursorPtr cursor) : Rows(session), cursor_(std::move(cursor)) {}

 private:
  bool append_next(Payload& out) override {
    if (!cursor_->has_next()) return false;
    cursor_->append_next(out);
    return true;
  }

  Json summary() const override {
    std::string text;
    JsonWriter writer(text);
    cursor_->head().write_members(writer.begin_object());
    writer.end_object();
    return Json::trusted(std::move(text));
  }

  const RowCursorPtr cursor_;
};

class ViewHook final : public Hook {
 public:
  ViewHook(SessionPtr session, NativeView view, Function map)
      : session_(std::move(session)), view_(std::move(view)), map_(std::move(map)) {}
  ~ViewHook() override { views().withdraw(definition_); }
  ViewHook(const ViewHook&) = delete;
  ViewHook& operator=(const ViewHook&) = delete;

 private:
  NativeViews& views() const { return session_->shared->folder.native_views(); }

  void start() override {
    view_.map = [handle = handle()](const std::string& document, RowSource::Emit emit) {
      is_mapping = true;
      const ScopeExit done([] { is_mapping = false; });
      if (!unless_closed(handle,
                         [&](Hook& hook) { static_cast<ViewHook&>(hook).map_.call(document, &emit); }))
        throw Error("closed", "The view has been closed.");
    };
    definition_ = views().define(session_->database, std::move(view_));
  }

  const SessionPtr session_;
  NativeView view_;
  const Function map_;
  IndexDefinitionPtr definition_;
};

coppice_rows* list(coppice_db* db, Listing listing, const char* options) {
  const auto session = session_of(db);
  RowCursorPtr cursor = list_documents(session->database, listing, view_query_argument(options));
  return add<coppice_rows>(std::make_shared<ViewRows>(session, std::move(cursor)), db);
}

}  // namespace

ViewName::ViewName(const char* argument) {
  if (is_mapping) throw bad_request("A map function cannot query a view.");
  std::string_view name = text_argument(argument, "view");
  if (is_design_id(name)) name.remove_prefix(design_prefix.size());
  const size_t slash = name.find('/');
  const bool is_native = slash == std::string_view::npos;
  design_id = is_native ? std::string(native_design_id) : concat(design_prefix, name.substr(0, slash));
  view = is_native ? name : name.substr(slash + 1);
}

ViewQuery view_query_argument(const char* options) {
  ViewQuery query;
  query.set_all(options_argument(options));
  return query;
}

}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

coppice_rows* coppice_all_docs(coppice_db* db, const char* options, coppice_error** error) {
  return guarded(error, [&] { return list(db, Listing::all, options); });
}

coppice_rows* coppice_local_docs(coppice_db* db, const char* options, coppice_error** error) {
  return guarded(error, [&] { return list(db, Listing::local, options); });
}

coppice_rows* coppice_query(coppice_db* db, const char* view, const char* options, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    const ViewName name(view);
    RowCursorPtr cursor =
        query_view(session->database, name.design_id, name.view, view_query_argument(options));
    return add<coppice_rows>(std::make_shared<ViewRows>(session, std::move(cursor)), db);
  });
}

coppice_hook* coppice_define_view(coppice_db* db, const char* name, const char* version, const char* reduce,
                                  coppice_function map, coppice_error** error) {
  Function owned(map);
  return guarded(error, [&] {
    const auto session = session_of(db);
    require(owned.exists(), "map.call");
    NativeView view{.name = std::string(text_argument(name, "name")),
                    .version = std::string(text_argument(version, "version")),
                    .reduce = reduce != nullptr ? reduce : ""};
    const auto hook = std::make_shared<ViewHook>(session, std::move(view), std::move(owned));
    return static_cast<coppice_hook*>(Hook::install(hook, db));
  });
}

bool coppice_delete_view(coppice_db* db, const char* name, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    session->shared->folder.native_views().remove(session->database, text_argument(name, "name"));
  });
}
