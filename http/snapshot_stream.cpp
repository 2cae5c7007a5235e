#include "http/snapshot_stream.hpp"

#include "http/transport/limits.hpp"
#include "support/scope_exit.hpp"

namespace coppice::http {
namespace {

using Clock = std::chrono::steady_clock;

/// A tenth of the history that MongoDB keeps by default.
constexpr std::chrono::seconds longest_wait_for_client{30};

class OutrunningStream final : public BodyStream {
 public:
  OutrunningStream(std::unique_ptr<BodyStream> stream, const std::string& spool_folder)
      : stream_(std::move(stream)), rest_(spool_folder) {}

  Next pull(Payload& out) override {
    waited_ += Clock::now() - pulled_at_;
    const ScopeExit pulled([this] { pulled_at_ = Clock::now(); });
    if (waited_ < longest_wait_for_client) return stream_->pull(out);

    // With nothing to send, the next pull follows at once.
    Payload part;
    const Next next = stream_->pull(part);
    for (std::string bytes; part.size() > 0; bytes.clear()) {
      part.read(bytes, piece_bytes);
      rest_.append(bytes);
    }
    if (next.step == Next::Step::done) out.append(rest_.finish());
    return next;
  }

 private:
  std::unique_ptr<BodyStream> stream_;
  ContentWriter rest_;
  Clock::time_point pulled_at_ = Clock::now();
  Clock::duration waited_{};
};

}  // namespace

std::unique_ptr<BodyStream> outrun_slow_client(std::unique_ptr<BodyStream> stream,
                                               const std::string& spool_folder) {
  if (dynamic_cast<SnapshotStream*>(stream.get()) == nullptr) return stream;
  return std::make_unique<OutrunningStream>(std::move(stream), spool_folder);
}

}  // namespace coppice::http
