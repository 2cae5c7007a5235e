#include "database/changes.hpp"

#include "mobile/api/callbacks.hpp"
#include "mobile/api/rows.hpp"
#include "replicator/local/feed.hpp"
#include "support/options.hpp"

namespace coppice::mobile {
namespace {

ChangesOptions changes_options(const Database& database, const char* options,
                               std::string_view default_since) {
  const Options given(options_argument(options),
                      {"since", "limit", "descending", "style", "include_docs", "conflicts", "attachments",
                       "doc_ids", "selector", "filter", "query_params"});
  ChangesOptions parsed{
      .since = given.has("since") ? replication::parameter_text(given["since"]) : std::string(default_since),
      .limit = given.count("limit"),
      .direction = given.flag("descending") ? Direction::descending : Direction::ascending,
      .style = static_cast<ChangesStyle>(given.choice("style", {"main_only", "all_docs"})),
      .filter = replication::changes_filter(database, replication::Selection::from_json(given.json()))};
  if (given.flag("include_docs"))
    parsed.include_docs = {.conflicts = given.flag("conflicts"), .attachments = given.flag("attachments")};
  return parsed;
}

class ChangeRows final : public Rows {
 public:
  ChangeRows(const SessionPtr& session, ChangesOptions options)
      : Rows(session), database_(session->database), cursor_(database_, std::move(options)) {}

 private:
  bool append_next(Payload& out) override {
    while (next_ == batch_.rows.size()) {
      batch_ = {};
      next_ = 0;
      if (cursor_.is_caught_up()) return false;
      batch_ = cursor_.next();
      batch_.reader.reset();
    }
    cursor_.append_row(out, batch_, next_);
    ++next_;
    return true;
  }

  /// It never names a place past a row that the app has not had.
  Json summary() const override {
    const size_t unread = batch_.rows.size() - next_;
    const std::string last_seq =
        unread == 0 ? cursor_.last_seq() : sequence_text(database_.store(), batch_.rows[next_].sequence - 1);
    return json_object({{"last_seq", last_seq}, {"pending", cursor_.pending() + unread}});
  }

  const Database database_;
  ChangesCursor cursor_;
  ChangesBatch batch_;
  size_t next_ = 0;
};

class ChangesHook final : public Worker {
 public:
  ChangesHook(SessionPtr session, ChangesOptions options, Listener listener)
      : session_(std::move(session)),
        listener_(std::move(listener)),
        cursor_(session_->database, std::move(options)) {}

 private:
  void start() override {
    watching_ = cursor_.watch([this] { wake(); });
    wake();
  }

  bool step() override {
    if (const std::optional<std::string> news = read()) listener_.call(*news);
    return !cursor_.is_caught_up();
  }

  /// The snapshot is let go before the listener runs, however long that takes.
  std::optional<std::string> read() {
    const ChangesBatch batch = cursor_.next();
    if (batch.rows.empty()) return std::nullopt;
    Payload out(R"({"results":[)");
    for (size_t index = 0; index < batch.rows.size(); ++index) {
      if (index > 0) out.text() += ',';
      cursor_.append_row(out, batch, index);
    }
    out.text() += concat(R"(],"last_seq":")", cursor_.last_seq(), R"("})");
    return out.read_all();
  }

  void fail(const Error& error) override { listener_.call(error_json(error).text()); }

  const SessionPtr session_;
  const Listener listener_;
  ChangesCursor cursor_;
  Subscription watching_;
};

}  // namespace
}  // namespace coppice::mobile

using namespace coppice::mobile;

coppice_rows* coppice_changes(coppice_db* db, const char* options, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    return add<coppice_rows>(
        std::make_shared<ChangeRows>(session, changes_options(session->database, options, "0")), db);
  });
}

coppice_hook* coppice_watch_changes(coppice_db* db, const char* options, coppice_listener listener,
                                    coppice_error** error) {
  Listener owned(listener);
  return guarded(error, [&] {
    const auto session = session_of(db);
    require(owned.exists(), "listener.call");
    const auto hook = std::make_shared<ChangesHook>(
        session, changes_options(session->database, options, "now"), std::move(owned));
    return static_cast<coppice_hook*>(Hook::install(hook, db));
  });
}
