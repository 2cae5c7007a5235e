#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "http/context.hpp"
#include "support/function_ref.hpp"
#include "support/signal.hpp"

// What `_changes` and `_db_updates` share: the four kinds of feed, their heartbeats and their timeouts.
namespace coppice::http {

enum class FeedKind { normal, longpoll, continuous, eventsource };

struct FeedOptions {
  FeedKind kind = FeedKind::normal;
  std::string since;
  std::optional<uint64_t> limit;
  Direction direction = Direction::ascending;
  /// With a heartbeat, the feed does not time out.
  std::optional<std::chrono::milliseconds> heartbeat;
  std::chrono::milliseconds timeout{};

  /// Throws Error "bad_request".
  static FeedOptions parse(const Context& context);
};

/// The rows of a feed.
class FeedSource {
 public:
  /// Puts what the kind of feed needs around a row.
  class Framing {
   public:
    virtual void begin_row(std::string& out) = 0;
    virtual void end_row(std::string& out, uint64_t sequence) = 0;

   protected:
    ~Framing() = default;
  };

  enum class Progress { more, caught_up, finished };

  virtual ~FeedSource() = default;

  /// Appends rows, perhaps none, for a bounded amount of work.
  virtual Progress read(Payload& out, Framing& framing) = 0;
  virtual std::string sequence_text(uint64_t sequence) const = 0;
  /// The object that ends the feed, with `last_seq`.
  virtual Json summary() const = 0;
  [[nodiscard]] virtual Subscription watch(std::function<void()> listener) = 0;
};

Response feed_response(const Request& request, const FeedOptions& options,
                       std::unique_ptr<FeedSource> source);

}  // namespace coppice::http
