#include "http/server.hpp"
#include "mobile/api/session.hpp"
#include "mobile/include/coppice_peer.h"
#include "support/json_writer.hpp"
#include "support/options.hpp"
#include "support/percent.hpp"

namespace coppice::mobile {
namespace {

http::ServerOptions server_options(const char* options) {
  const Options given(options_argument(options), {"username", "password", "host", "port", "config_file"});
  const http::AdminCredentials admin{given.text("username"), given.text("password")};
  if (admin.name.empty() || admin.password.empty() || admin.name.find(':') != std::string::npos)
    throw bad_request("Serving needs a `username`, with no colon, and a `password`.");
  const uint64_t port = given.count("port").value_or(0);
  if (port > UINT16_MAX) throw bad_request("The option `port` must be at most 65535.");
  return {.config_file = given.text("config_file"),
          .host = given.has("host") ? std::optional(given.text("host")) : std::nullopt,
          .port = static_cast<uint16_t>(port),
          .admin = admin};
}

/// Two servers on one folder would both run its `_replicator` documents.
class ServingRight {
 public:
  explicit ServingRight(SharedFolder& folder) : folder_(folder) {
    if (folder_.is_served.exchange(true))
      throw Error("folder_in_use", "This app is serving the folder already.");
  }
  ~ServingRight() {
    folder_.folder.engine().describe_holder("a program");
    folder_.is_served = false;
  }
  ServingRight(const ServingRight&) = delete;
  ServingRight& operator=(const ServingRight&) = delete;

 private:
  SharedFolder& folder_;
};

class Serving final : public Object {
 public:
  Serving(SessionPtr session, const http::ServerOptions& options)
      : session_(std::move(session)), right_(*session_->shared), server_(session_->shared->folder, options) {
    session_->shared->configure_for_app();
    watching_config_ = server_.config().watch([this] { session_->shared->configure_for_app(); });
    server_.start();
  }

  Json info() const {
    const std::string path = '/' + percent_encode(session_->database.name());
    const Json tls_url = server_.tls_url().empty() ? Json() : to_json(server_.tls_url() + path);
    return json_object({{"url", server_.url() + path}, {"tls_url", tls_url.view()}});
  }

 private:
  const SessionPtr session_;
  const ServingRight right_;
  http::Server server_;
  Subscription watching_config_;
};

}  // namespace
}  // namespace coppice::mobile

using namespace coppice::mobile;

coppice_server* coppice_serve(coppice_db* db, const char* options, coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    return add<coppice_server>(std::make_shared<Serving>(session, server_options(options)), db);
  });
}

char* coppice_server_info(coppice_server* server, coppice_error** error) {
  return guarded(error, [&] { return give(find<Serving>(server, "server")->info()); });
}
