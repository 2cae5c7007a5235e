#include "http/routes/live_feed.hpp"

#include "database/changes.hpp"
#include "http/auth/account_watch.hpp"
#include "http/feed.hpp"

namespace coppice::http {
namespace {

/// Half of what proxies commonly allow a silent connection.
constexpr std::chrono::seconds default_heartbeat{30};

class LiveFeed final : public FeedSource {
 public:
  LiveFeed(Context& context, LiveQuery query)
      : database_(context.database()), query_(std::move(query)), account_(context) {}

  Progress read(Payload& out, Framing& framing) override {
    const bool headers_are_sent = std::exchange(has_read_, true);
    try {
      if (headers_are_sent) account_.check();
      if (const std::optional<LiveResult> result = query_.next()) {
        framing.begin_row(out.text());
        out.text() += result->json.text();
        framing.end_row(out.text(), result->sequence);
      }
      return Progress::caught_up;
    } catch (const Error& error) {
      if (!headers_are_sent) throw;
      const Json cause = json_object({{"error", error.name()}, {"reason", error.reason()}});
      out.text() += concat("event: error\ndata: ", cause.text(), "\n\n");
      return Progress::finished;
    }
  }

  std::string sequence_text(uint64_t sequence) const override {
    return coppice::sequence_text(database_, sequence);
  }
  /// An event stream ends without one.
  Json summary() const override { return {}; }
  Subscription watch(std::function<void()> listener) override {
    return query_.watch(account_.watch(std::move(listener)));
  }

 private:
  const Database database_;
  LiveQuery query_;
  AccountWatch account_;
  bool has_read_ = false;
};

}  // namespace

bool is_live(const Request& request) {
  const std::string_view feed = request.query("feed").value_or("normal");
  if (feed != "normal" && feed != "eventsource")
    throw bad_request("Supported `feed` types for queries: normal, eventsource");
  return feed != "normal";
}

Response live_response(Context& context, LiveQuery query) {
  const Request& request = context.request();
  FeedOptions options = FeedOptions::parse(context);
  if (!request.query("heartbeat") && !request.query("timeout")) options.heartbeat = default_heartbeat;
  return feed_response(request, options, std::make_unique<LiveFeed>(context, std::move(query)));
}

}  // namespace coppice::http
