#include "http/auth/account_watch.hpp"
#include "http/routes.hpp"
#include "replicator/stream/responder.hpp"

namespace coppice::http {
namespace {

using replication::Responder;

class StreamBody final : public BodyStream {
 public:
  explicit StreamBody(Context& context)
      : responder_(context.database(), context.request().body()), account_(context) {}

  void start(Waker wake) override { responder_.watch(std::move(wake)); }

  Next pull(Payload& out) override {
    if (std::exchange(has_pulled_, true)) account_.check();
    const Responder::Progress progress = responder_.next(out.text());
    if (progress == Responder::Progress::waiting)
      return Next::wait(std::chrono::milliseconds(responder_.heartbeat()));
    return progress == Responder::Progress::more ? Next::more() : Next::done();
  }

 private:
  Responder responder_;
  AccountWatch account_;
  bool has_pulled_ = false;
};

// POST /{db}/_stream
Response stream(Context& context) {
  context.database();
  context.request().require_content_type(replication::stream_media_type);
  return Response::stream(Status::ok, replication::stream_media_type, std::make_unique<StreamBody>(context));
}

}  // namespace

void add_stream_routes(Router& router) { router.add(Method::post, "/{db}/_stream", Runs::on_pool, stream); }

}  // namespace coppice::http
