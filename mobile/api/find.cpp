#include "database/find.hpp"

#include <deque>

#include "database/mango_indexes.hpp"
#include "mobile/api/rows.hpp"
#include "support/json_writer.hpp"

namespace coppice::mobile {
namespace {

FindCursor plan(const Database& database, const char* query) {
  return {database, mango::FindQuery::parse(json_argument(query, "query"))};
}

class FoundRows final : public Rows {
 public:
  FoundRows(const SessionPtr& session, FindCursor cursor) : Rows(session), cursor_(std::move(cursor)) {}

 private:
  bool append_next(Payload& out) override {
    while (found_.empty() && !cursor_.is_done())
      cursor_.read([&](JsonView document) { found_.emplace_back(document); });
    if (found_.empty()) return false;
    out.text() += found_.front().text();
    found_.pop_front();
    return true;
  }

  Json summary() const override {
    if (!found_.empty() || !cursor_.is_done()) throw bad_request("The bookmark comes after the last row.");
    return cursor_.summary();
  }

  FindCursor cursor_;
  std::deque<Json> found_;
};

}  // namespace
}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

coppice_rows* coppice_find(coppice_db* db, const char* query, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    return add<coppice_rows>(std::make_shared<FoundRows>(session, plan(session->database, query)), db);
  });
}

char* coppice_explain(coppice_db* db, const char* query, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    return give(plan(session->database, query).explain());
  });
}

char* coppice_create_index(coppice_db* db, const char* definition, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    const auto request = mango::IndexRequest::parse(json_argument(definition, "definition"));
    const bool created = create_mango_index(session->database, request);
    return give(json_object(
        {{"result", created ? "created" : "exists"}, {"id", request.design_id}, {"name", request.name}}));
  });
}

bool coppice_delete_index(coppice_db* db, const char* design, const char* name, coppice_error** error) {
  return guarded(error, [&] {
    delete_mango_index(session_of(db)->database, mango::design_id_of(text_argument(design, "design")),
                       text_argument(name, "name"));
  });
}
