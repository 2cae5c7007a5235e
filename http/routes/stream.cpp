#include "http/routes.hpp"
#include "replicator/stream/responder.hpp"

namespace coppice::http {
namespace {

using replication::Responder;

class StreamBody final : public BodyStream {
 public:
  StreamBody(const Database& database, std::string_view request) : responder_(database, request) {}

  void start(Waker wake) override { responder_.watch(std::move(wake)); }

  Next pull(Payload& out) override {
    const Responder::Progress progress = responder_.next(out.text());
    if (progress == Responder::Progress::waiting)
      return Next::wait(std::chrono::milliseconds(responder_.heartbeat()));
    return progress == Responder::Progress::more ? Next::more() : Next::done();
  }

 private:
  Responder responder_;
};

// POST /{db}/_stream
Response stream(Context& context) {
  const Database& database = context.database();
  context.request().require_content_type(replication::stream_media_type);
  return Response::stream(Status::ok, replication::stream_media_type,
                          std::make_unique<StreamBody>(database, context.request().body()));
}

}  // namespace

void add_stream_routes(Router& router) { router.add(Method::post, "/{db}/_stream", Runs::on_pool, stream); }

}  // namespace coppice::http
