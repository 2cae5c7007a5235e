#include "http/feed.hpp"

#include <algorithm>

#include "http/config.hpp"

namespace coppice::http {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// [chttpd] changes_timeout: the default, and the most, for both the timeout and the heartbeat.
constexpr uint64_t default_timeout_ms = 60'000;
// Keeps a setting from overflowing the clock.
constexpr uint64_t longest_timeout_ms = uint64_t{30} * 24 * 3600 * 1000;
// Faster heartbeats would only keep a core busy.
constexpr uint64_t shortest_heartbeat_ms = 10;
// One pull ends at this size or after this time, so that a busy feed shares its thread.
constexpr uint64_t bytes_per_pull = 128 << 10;
constexpr milliseconds time_per_pull{20};

FeedKind parse_kind(std::string_view name) {
  if (name == "normal") return FeedKind::normal;
  if (name == "longpoll") return FeedKind::longpoll;
  if (name == "continuous" || name == "live") return FeedKind::continuous;
  if (name == "eventsource") return FeedKind::eventsource;
  throw bad_request("Supported `feed` types: normal, continuous, live, longpoll, eventsource");
}

milliseconds parse_heartbeat(std::string_view text, uint64_t longest) {
  if (text == "true") return milliseconds(std::max(longest, shortest_heartbeat_ms));
  const std::optional<int64_t> value = parse_integer<int64_t>(text);
  if (!value)
    throw bad_request("Invalid heartbeat value. Expecting a positive integer value (in milliseconds).");
  if (*value < 0) throw bad_request("The heartbeat value should be a positive integer (in milliseconds).");
  return milliseconds(std::max(std::min<uint64_t>(*value, longest), shortest_heartbeat_ms));
}

/// As in CouchDB, a negative number is as good as none.
std::optional<uint64_t> count_parameter(const Request& request, std::string_view name) {
  const std::optional<std::string_view> text = request.query(name);
  if (!text) return std::nullopt;
  const std::optional<int64_t> value = parse_integer<int64_t>(*text);
  if (!value) throw bad_request(concat("Invalid ", name, " value. Expecting an integer."));
  return *value < 0 ? std::nullopt : std::optional<uint64_t>(*value);
}

bool means_access_has_ended(const Error& error) {
  return error.name() == "not_found" || error.name() == "unauthorized" || error.name() == "forbidden";
}

class FeedStream final : public BodyStream, FeedSource::Framing {
 public:
  FeedStream(const FeedOptions& options, std::unique_ptr<FeedSource> source)
      : kind_(options.kind),
        heartbeat_(options.heartbeat),
        timeout_(options.timeout),
        source_(std::move(source)) {}

  void start(Waker wake) override {
    if (kind_ != FeedKind::normal) subscription_ = source_->watch(std::move(wake));
  }

  Next pull(Payload& out) override {
    if (!has_started_ && is_one_object()) out.text() += "{\"results\":[\n";
    const uint64_t rows_before = rows_;
    const FeedSource::Progress progress = read(out);
    has_started_ = true;

    const Clock::time_point now = Clock::now();
    if (rows_ != rows_before) quiet_since_ = now;
    if (is_over(progress, now)) {
      append_ending(out.text());
      return Next::done();
    }
    if (heartbeat_ && now >= quiet_since_ + *heartbeat_) {
      out.text() += kind_ == FeedKind::eventsource ? "event: heartbeat\ndata: \n\n" : "\n";
      quiet_since_ = now;
    }
    if (progress == FeedSource::Progress::more) return Next::more();
    return Next::wait(std::chrono::ceil<milliseconds>(quiet_since_ + heartbeat_.value_or(timeout_) - now));
  }

 private:
  bool is_one_object() const { return kind_ == FeedKind::normal || kind_ == FeedKind::longpoll; }

  FeedSource::Progress read(Payload& out) try {
    const Clock::time_point deadline = Clock::now() + time_per_pull;
    FeedSource::Progress progress = source_->read(out, *this);
    while (progress == FeedSource::Progress::more && out.size() < bytes_per_pull && Clock::now() < deadline) {
      progress = source_->read(out, *this);
    }
    return progress;
  } catch (const Error& error) {
    // A live feed ends as usual, and the client learns why when it comes back. A normal one must not look
    // whole.
    if (!has_started_ || kind_ == FeedKind::normal || !means_access_has_ended(error)) throw;
    return FeedSource::Progress::finished;
  }

  bool is_over(FeedSource::Progress progress, Clock::time_point now) const {
    if (progress != FeedSource::Progress::caught_up) return progress == FeedSource::Progress::finished;
    if (kind_ == FeedKind::normal || (kind_ == FeedKind::longpoll && rows_ > 0)) return true;
    return !heartbeat_ && now >= quiet_since_ + timeout_;
  }

  void begin_row(std::string& out) override {
    if (kind_ == FeedKind::eventsource) out += "data: ";
    if (rows_++ > 0 && is_one_object()) out += ",\n";
  }

  void end_row(std::string& out, uint64_t sequence) override {
    if (kind_ == FeedKind::continuous) out += '\n';
    if (kind_ == FeedKind::eventsource) out += concat("\nid: \"", source_->sequence_text(sequence), "\"\n\n");
  }

  void append_ending(std::string& out) const {
    if (kind_ == FeedKind::eventsource) return;
    const Json summary = source_->summary();
    out += is_one_object() ? "\n],\n" : "{";
    out += std::string_view(summary.text()).substr(1);
    out += '\n';
  }

  FeedKind kind_;
  std::optional<milliseconds> heartbeat_;
  milliseconds timeout_;
  std::unique_ptr<FeedSource> source_;
  Subscription subscription_;
  Clock::time_point quiet_since_ = Clock::now();
  uint64_t rows_ = 0;
  bool has_started_ = false;
};

}  // namespace

FeedOptions FeedOptions::parse(const Context& context) {
  const Request& request = context.request();
  FeedOptions options{
      .kind = parse_kind(request.query("feed").value_or("normal")),
      .since = std::string(request.query("last-event-id").value_or(request.query("since").value_or(""))),
      .limit = count_parameter(request, "limit"),
      .direction = request.query("descending") == "true" ? Direction::descending : Direction::ascending,
  };
  if (const auto id = request.header("Last-Event-ID"); id && options.kind == FeedKind::eventsource)
    options.since = *id;

  const uint64_t longest =
      std::min(context.config().number("chttpd", "changes_timeout", default_timeout_ms), longest_timeout_ms);
  options.timeout = milliseconds(std::min(count_parameter(request, "timeout").value_or(longest), longest));
  if (const auto heartbeat = request.query("heartbeat"); heartbeat && heartbeat != "false") {
    options.heartbeat = parse_heartbeat(*heartbeat, longest);
  }
  return options;
}

Response feed_response(const Request& request, const FeedOptions& options,
                       std::unique_ptr<FeedSource> source) {
  auto stream = std::make_unique<FeedStream>(options, std::move(source));
  if (options.kind == FeedKind::normal) return Response::json_stream(Status::ok, std::move(stream));
  if (options.kind == FeedKind::eventsource) {
    return Response::stream(Status::ok, "text/event-stream", std::move(stream))
        .with_header("Cache-Control", "no-cache");
  }
  Response response = Response::json_stream(Status::ok, std::move(stream));
  if (!request.accepts("application/json")) response.add_header("Content-Type", "text/plain; charset=utf-8");
  return response;
}

}  // namespace coppice::http
