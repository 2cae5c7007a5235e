#include "database/database_updates.hpp"

#include "http/auth/account_watch.hpp"
#include "http/feed.hpp"
#include "http/routes.hpp"

namespace coppice::http {
namespace {

// The log is locked against writers while these are copied.
constexpr uint64_t updates_per_read = 256;

std::string_view event_name(DatabaseEvent event) {
  if (event == DatabaseEvent::created) return "created";
  return event == DatabaseEvent::updated ? "updated" : "deleted";
}

class UpdatesFeed final : public FeedSource {
 public:
  UpdatesFeed(Context& context, const FeedOptions& options)
      : log_(context.services().database_updates),
        account_(context),
        direction_(options.direction),
        rows_left_(options.limit.value_or(UINT64_MAX)),
        position_(log_.parse_since(options.since)),
        from_(position_) {
    if (direction_ == Direction::descending) {
      position_ = log_.latest();
      from_ = position_ + 1;
    }
  }

  Progress read(Payload& out, Framing& framing) override {
    account_.check();
    const auto updates = log_.read(from_, std::min(updates_per_read, rows_left_), direction_);
    for (const DatabaseUpdates::Update& update : updates) {
      framing.begin_row(out.text());
      out.text() += json_object({{"db_name", update.name},
                                 {"type", event_name(update.event)},
                                 {"seq", sequence_text(update.sequence)}})
                        .text();
      framing.end_row(out.text(), update.sequence);
      position_ = from_ = update.sequence;
    }
    rows_left_ -= updates.size();
    if (rows_left_ == 0) return Progress::finished;
    if (updates.size() == updates_per_read) return Progress::more;
    return direction_ == Direction::descending ? Progress::finished : Progress::caught_up;
  }

  std::string sequence_text(uint64_t sequence) const override { return log_.sequence_text(sequence); }
  Json summary() const override { return json_object({{"last_seq", sequence_text(position_)}}); }
  Subscription watch(std::function<void()> listener) override { return log_.watch(std::move(listener)); }

 private:
  DatabaseUpdates& log_;
  AccountWatch account_;
  Direction direction_;
  uint64_t rows_left_;
  uint64_t position_;
  uint64_t from_;
};

Response get_database_updates(Context& context) {
  context.user().require_server_admin();
  const FeedOptions options = FeedOptions::parse(context);
  return feed_response(context.request(), options, std::make_unique<UpdatesFeed>(context, options));
}

}  // namespace

void add_database_update_routes(Router& router) {
  router.add(Method::get, "/_db_updates", Runs::on_pool, get_database_updates);
}

}  // namespace coppice::http
