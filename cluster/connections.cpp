#include "cluster/connections.hpp"

#include <mutex>
#include <thread>

#include "cluster/tuning.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice::mongodb {
namespace {

constexpr const char* default_database = "coppice";

void start_driver() {
  static std::once_flag started;
  std::call_once(started, [] {
    mongoc_init();
    // What matters among its complaints comes back as a command's failure too.
    mongoc_log_set_handler(
        [](mongoc_log_level_t level, const char* /*domain*/, const char* message, void* /*context*/) {
          write_log(level <= MONGOC_LOG_LEVEL_CRITICAL ? LogLevel::error : LogLevel::debug,
                    concat("libmongoc: ", message));
        },
        nullptr);
  });
}

void set_default(mongoc_uri_t* url, const char* option, int64_t value) {
  if (!mongoc_uri_has_option(url, option))
    mongoc_uri_set_option_as_int32(url, option, static_cast<int32_t>(value));
}

constexpr std::string_view escaping_advice =
    "Check its options, and percent-encode any of @ : / ? & % in a name or a password.";

Error bad_url(std::string_view cause) {
  return bad_request(concat("The store must be a URL such as mongodb://HOST:PORT/DATABASE. ", cause));
}

/// The driver would take part of such a password for a host or a database, look it up, and name it in errors.
bool has_stray_at_sign(std::string_view url) {
  const size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) return false;
  const size_t credentials_end = url.find_first_of("@/", scheme_end + 3);
  return credentials_end != std::string_view::npos &&
         url.substr(credentials_end + 1).rfind('@') != std::string_view::npos;
}

}  // namespace

Connections::Connections(const std::string& url) {
  if (has_stray_at_sign(url)) throw bad_url(escaping_advice);
  start_driver();
  bson_error_t error;
  const Owned<mongoc_uri_t, mongoc_uri_destroy> parsed(mongoc_uri_new_with_error(url.c_str(), &error));
  if (!parsed) {
    // What the driver quotes may be a password.
    const std::string_view cause = error.message;
    throw bad_url(cause.find('"') == std::string_view::npos ? cause : escaping_advice);
  }
  const char* const named = mongoc_uri_get_database(parsed.get());
  database_ = named != nullptr && *named != '\0' ? named : default_database;

  set_default(parsed.get(), MONGOC_URI_SERVERSELECTIONTIMEOUTMS, tuning::server_selection_timeout.count());
  set_default(parsed.get(), MONGOC_URI_CONNECTTIMEOUTMS, tuning::connect_timeout.count());
  set_default(parsed.get(), MONGOC_URI_SOCKETTIMEOUTMS, tuning::socket_timeout.count());
  set_default(parsed.get(), MONGOC_URI_MAXPOOLSIZE, tuning::max_connections);
  pool_.reset(mongoc_client_pool_new_with_error(parsed.get(), &error));
  if (!pool_) throw bad_request(concat("The store's URL cannot be used. ", error.message));
  mongoc_client_pool_set_error_api(pool_.get(), MONGOC_ERROR_API_VERSION_2);
}

Connections::Client Connections::take_client() {
  // Waiting could be for ever, since sessions keep theirs.
  mongoc_client_t* const client = mongoc_client_pool_try_pop(pool_.get());
  if (client == nullptr)
    throw Error("service_unavailable", "Every connection to the store is in use. Try again shortly.");
  return {client, [pool = pool_.get()](mongoc_client_t* used) { mongoc_client_pool_push(pool, used); }};
}

Bson Connections::run_in(const std::string& database, Bson command, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  command.add("maxTimeMS", in_milliseconds(patience));
  for (;; std::this_thread::sleep_for(tuning::pause_after_failure)) {
    try {
      return send(take_client().get(), database, command, {});
    } catch (const Failure& failure) {
      if (!failure.may_pass() || std::chrono::steady_clock::now() > deadline) throw;
    }
  }
}

Bson Connections::write(Bson command) {
  command.add("writeConcern", Bson("w", "majority").add("wtimeout", in_milliseconds(tuning::patience)));
  Bson reply = run(std::move(command), tuning::patience);
  advance(reply["operationTime"].time());
  return reply;
}

Bson Connections::send(mongoc_client_t* client, const std::string& database, const Bson& command,
                       const Bson& options) {
  Bson reply;
  bson_error_t error;
  if (!mongoc_client_command_with_opts(client, database.c_str(), command.get(), nullptr, options.get(),
                                       reply.get(), &error))
    throw Failure(error, reply.get());
  Failure::check_writes(reply);
  return reply;
}

Bson Connections::hello(std::chrono::seconds patience) {
  Bson reply = run_in("admin", Bson("hello", 1), patience);
  has_fixed_primary_ = reply["hosts"]["0"].exists() && !reply["hosts"]["1"].exists();
  return reply;
}

void Connections::advance(ClusterTime time) {
  uint64_t known = now_;
  while (known < time.ticks && !now_.compare_exchange_weak(known, time.ticks)) {
  }
}

}  // namespace coppice::mongodb
