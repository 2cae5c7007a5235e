#include "http/auth/account_watch.hpp"
#include "http/routes.hpp"
#include "http/routes/clients.hpp"
#include "replicator/stream/responder.hpp"
#include "replicator/stream/upload_receiver.hpp"
#include "support/multipart.hpp"

namespace coppice::http {
namespace {

using replication::Responder;

class StreamBody final : public BodyStream {
 public:
  explicit StreamBody(Context& context)
      : responder_(context.database(), context.request().body()), account_(context) {
    const Responder::Checkpoint& used = responder_.checkpoint();
    note_checkpoint(context, used.is_saved ? SyncClients::Use::saved : SyncClients::Use::read, used.id,
                    used.body);
  }

  void start(Waker wake) override { responder_.watch(account_.watch(std::move(wake))); }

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

uint64_t required_count(const Request& request, std::string_view name) {
  const std::optional<uint64_t> count = parse_integer(request.query(name).value_or(""));
  if (!count) throw bad_request(concat("An upload needs `", name, "`, a number of bytes."));
  return *count;
}

class UploadSink final : public BodySink {
 public:
  explicit UploadSink(Context& context)
      : receiver_(context.database(), context.request().query("transfer").value_or(""),
                  required_count(context.request(), "length"), required_count(context.request(), "offset")) {}

  void write(std::string_view bytes) override { receiver_.write(bytes); }
  void cut_off(std::string_view last) override { receiver_.cut_off(last); }
  Response finish(Context& /*context*/) override {
    return Response::bytes(Status::ok, replication::stream_media_type, Payload(receiver_.finish()));
  }

 private:
  replication::UploadReceiver receiver_;
};

bool is_upload(const Request& request) {
  return has_media_type(request.header("Content-Type").value_or(""), replication::upload_media_type);
}

Response upload(Context& context) {
  context.database();
  return Response::upload(std::make_unique<UploadSink>(context));
}

}  // namespace

void add_stream_routes(Router& router) {
  router.add(Method::post, "/{db}/_stream", Runs::on_pool, stream);
  router.add_upload(Method::post, "/{db}/_stream", upload, is_upload);
}

}  // namespace coppice::http
