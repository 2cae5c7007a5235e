#include "database/check.hpp"

#include "http/routes.hpp"

namespace coppice::http {
namespace {

/// A newline for each percent that is done shows progress, and keeps proxies from giving up.
class CheckStream : public BodyStream {
 public:
  explicit CheckStream(const Database& database) : check_(database) {}

  Next pull(Payload& out) override {
    if (!check_.step()) {
      out.text() += to_json(check_.report()).text() + '\n';
      return Next::done();
    }
    for (; percent_ + 1 <= check_.progress() * 100; ++percent_) out.text() += '\n';
    return Next::more();
  }

 private:
  DatabaseCheck check_;
  int percent_ = 0;
};

Response check(Context& context) {
  const Database& database = context.database();
  context.request().require_content_type();
  // Not as a JSON stream, whose compression would hold the newlines back.
  return Response::stream(Status::ok, "application/json", std::make_unique<CheckStream>(database));
}

}  // namespace

void add_check_routes(Router& router) { router.add(Method::post, "/{db}/_check", Runs::on_pool, check); }

}  // namespace coppice::http
