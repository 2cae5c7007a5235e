#include "tests/fuzz/served_database.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include <array>
#include <set>

#include "engine/document_json.hpp"
#include "http/router.hpp"
#include "http/routes.hpp"
#include "support/log.hpp"
#include "support/scope_exit.hpp"
#include "support/text.hpp"
#include "tests/fuzz/target.hpp"

namespace coppice::fuzz {
namespace {

constexpr std::string_view contents = R"js([
  {"_id": "a", "_revisions": {"start": 2, "ids": ["b", "a"]}, "n": 1},
  {"_id": "a", "_revisions": {"start": 2, "ids": ["c", "a"]}, "n": 2, "_attachments": {"f": {"data": "aGVsbG8="}}},
  {"_id": "b", "_rev": "1-a", "n": 1.5},
  {"_id": "c", "_rev": "1-a", "_deleted": true},
  {"_id": "_design/d", "_rev": "1-a",
   "views": {"v": {"map": "doc => emit([doc.n, doc._id], doc.n)", "reduce": "_stats"}},
   "filters": {"f": "(doc, request) => doc.n != request.query.n"},
   "shows": {"s": "(doc, request) => ({json: request})"},
   "lists": {"l": "() => { for (let row; (row = getRow());) send(toJSON(row)) }"},
   "updates": {"u": "(doc, request) => [doc && {...doc, n: request.body}, 'ok']"}}])js";

}  // namespace

std::vector<std::string> ServedDatabase::path_segments() {
  http::Router router;
  http::add_all_routes(router);
  std::set<std::string> segments;
  for (const http::Route* route : router.routes()) {
    for (const std::string_view segment : split(route->pattern, '/')) {
      if (!segment.empty() && !segment.starts_with('{')) segments.insert(concat('/', segment));
    }
  }
  return {segments.begin(), segments.end()};
}

ServedDatabase::ServedDatabase() {
  set_log_sink([this](LogLevel level, std::string_view message) {
    const std::lock_guard lock(mutex_);
    if (level == LogLevel::error) logged_errors_ += message;
  });
  fill();
  server_.start();
}

ServedDatabase::~ServedDatabase() { set_log_sink(nullptr); }

std::string ServedDatabase::exchange(std::string_view request, Read read) const {
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  const ScopeExit closing([&] { close(client); });
  // Closing with a reset leaves no port waiting, of which a long run would need millions.
  const linger reset{.l_onoff = 1};
  setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  const std::string& url = server_.url();
  const sockaddr_in address{
      .sin_family = AF_INET,
      .sin_port = htons(parse_integer<uint16_t>(url.substr(url.rfind(':') + 1)).value()),
      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  // libFuzzer's clock interrupts calls.
  const auto connects = [&] {
    return connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  };
  require(TEMP_FAILURE_RETRY(connects()) == 0 || errno == EISCONN, "the server listens");
  while (!request.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(send(client, request.data(), request.size(), MSG_NOSIGNAL));
    require(count > 0, "the server takes a request");
    request.remove_prefix(count);
  }
  std::string reply;
  std::array<char, 16384> buffer;
  while (read == Read::whole || reply.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(client, buffer.data(), buffer.size(), 0));
    if (count <= 0) break;
    reply.append(buffer.data(), count);
  }
  return reply;
}

std::string ServedDatabase::take_logged_errors() {
  const std::lock_guard lock(mutex_);
  return std::exchange(logged_errors_, {});
}

void ServedDatabase::restore() {
  if (!has_changed_) return;
  std::vector<std::string> names;
  folder_.engine().list({}, [&](const DatabaseIdentity& database) {
    if (!database.name.starts_with('_')) names.push_back(database.name);
    return true;
  });
  for (const std::string& name : names) folder_.remove(name);
  fill();
}

void ServedDatabase::fill() {
  const Json json = Json::parse(contents);
  std::vector<Document> documents;
  for (const JsonView document : json.view().elements()) documents.push_back(parse_document(document));
  folder_.create("db").write(std::move(documents), WriteMode::replicate);
  has_changed_ = false;
}

}  // namespace coppice::fuzz
