#include <csignal>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <thread>

#include "tests/mobile/fixtures.hpp"

namespace coppice {
namespace {

using namespace std::chrono_literals;

constexpr auto patience = 60s;

Value login(const char* password) { return {{"basic", {{"username", "peer"}, {"password", password}}}}; }

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// Another device, which serves its database and can go away and come back.
struct Peer {
  Peer() {
    std::ofstream(config()) << "[chttpd_auth]\niterations = 10\n";
    serve();
  }

  std::string config() const { return files.path() + "/peer.ini"; }

  void serve() {
    server.emplace(
        db, Value{{"username", "peer"}, {"password", "secret"}, {"port", port}, {"config_file", config()}});
    url = text(server->info().at("url"));
    port = std::stoi(url.substr(url.rfind(':') + 1));
  }

  Value options(const std::string& more = "{}") const {
    Value all = json(more);
    all.as_object().emplace("url", url);
    all.as_object().emplace("auth", login("secret"));
    return all;
  }

  const TempFolder files;
  const Database db = Database::in_memory();
  std::optional<Server> server;
  std::string url;
  int port = 0;
};

Value ids(const Database& db) { return column(db.all_docs().all(), "id"); }

TEST_CASE("an attachment that was left on the peer comes when it is first read", "[mobile][sync]") {
  Peer peer;
  const std::string photo(100'000, 'p');
  const AttachmentWriter writer = peer.db.write_attachment("photo");
  writer.write(photo);
  writer.attach("a");
  const Database db = Database::in_memory();
  db.sync(peer.options(R"({"lazy_attachments":true})")).wait(patience);
  CHECK(db.get("a") == peer.db.get("a"));

  peer.server.reset();
  CHECK(failure_of([&] { db.read_attachment("a", "photo"); }) == "attachment_elsewhere");
  peer.serve();
  CHECK(read_all(db.read_attachment("a", "photo")) == photo);
  peer.server.reset();
  CHECK(read_all(db.read_attachment("a", "photo")) == photo);
}

TEST_CASE("two devices sync with no server, in the direction asked", "[mobile][sync]") {
  const auto [direction, here, there] = GENERATE(table<std::string, std::string, std::string>({
      {"push", R"(["a"])", R"(["a","b"])"},
      {"pull", R"(["a","b"])", R"(["b"])"},
      {"both", R"(["a","b"])", R"(["a","b"])"},
  }));
  const Peer peer;
  const Database db = Database::in_memory();
  db.put({{"_id", "a"}});
  peer.db.put({{"_id", "b"}});
  Value options = peer.options(GENERATE(R"({"stream":true})", R"({"stream":false})"));
  options.as_object()["direction"] = direction;
  Heard heard;
  const Sync sync = db.sync(options, heard.listener());
  sync.wait(patience);
  CHECK(ids(db) == json(here));
  CHECK(ids(peer.db) == json(there));
  CHECK(heard.ends_with("/state", "completed"));
  CHECK(sync.status().at(direction == "pull" ? "pull" : "push").at("docs_written") == 1);
}

TEST_CASE("offline, what is pending leaves out what was pushed, pulled or filtered", "[mobile][sync]") {
  Peer peer;
  const Database db = Database::in_memory();
  const Value options = peer.options(R"({"selector":{"private":{"$exists":false}}})");
  db.put({{"_id", "pushed"}});
  peer.db.put({{"_id", "pulled"}});
  db.sync(options).wait(patience);
  peer.server.reset();

  db.put_many(json(R"([{"_id":"a"},{"_id":"secret","private":true},{"_id":"b"}])").as_array());
  const Sync sync = db.sync(options);
  CHECK(sync.pending(10) == json(R"({"ids":["a","b"],"more":false})"));
  CHECK(sync.pending(1) == json(R"({"ids":["a"],"more":true})"));
  CHECK(failure_of([&] { sync.wait_for("a", 20ms); }) == "timeout");
  CHECK(failure_of([&] { sync.wait_for("secret", patience); }) == "filtered");
  CHECK(failure_of([&] { sync.wait_for("never", patience); }) == "not_found");

  peer.serve();
  sync.reconnect();
  sync.wait_for("b", patience);
  sync.wait(patience);
  CHECK(ids(peer.db) == json(R"(["a","b","pulled","pushed"])"));
  CHECK(sync.pending(10).at("ids") == json("[]"));
}

TEST_CASE("a document that the peer refuses is reported, and never counts as there",
          "[mobile][sync][javascript]") {
  const Peer peer;
  peer.db.put({{"_id", "_design/rules"},
               {"validate_doc_update", "function (doc) { if (doc.bad) throw {forbidden: 'Bad.'} }"}});
  const Database db = Database::in_memory();
  db.put_many(json(R"([{"_id":"bad","bad":true},{"_id":"good"}])").as_array());
  const Value options = peer.options(R"({"direction":"push"})");
  const Sync first = db.sync(options);
  first.wait(patience);
  const Value refused = first.status().at_pointer("/refused/0");
  CHECK(Value{refused.at("direction"), refused.at("id"), refused.at("reason")} ==
        json(R"(["push","bad","Bad."])"));

  // The checkpoint has passed both.
  const Sync later = db.sync(options);
  later.wait_for("good", patience);
  CHECK(failure_of([&] { later.wait_for("bad", patience); }) == "forbidden");
}

TEST_CASE("refusals are listed offline, and sent again on request", "[mobile][sync][javascript]") {
  Peer peer;
  // It judges by the old document, so the verdict can change while the user's rights do not.
  peer.db.put(
      {{"_id", "_design/rules"},
       {"validate_doc_update", "function (doc, old) { if (doc.n == 2 && !old) throw {forbidden: 'No.'} }"}});
  const Database db = Database::in_memory();
  const Value first{{"_id", "a"}, {"_revisions", json(R"({"start":1,"ids":["x"]})")}};
  db.put_many({first}, {{"new_edits", false}});
  db.put({{"_id", "a"}, {"_rev", "1-x"}, {"n", 2}});
  const Value options = peer.options(R"({"direction":"push"})");
  db.sync(options).wait(patience);
  peer.db.put_many({first}, {{"new_edits", false}});

  peer.server.reset();
  const Sync sync = db.sync(options);
  CHECK(column(sync.status().at("refused").as_array(), "id") == json(R"(["a"])"));
  CHECK(sync.evict(json("{}")) == json(R"({"evicted":0,"kept":1})"));
  peer.serve();
  sync.reconnect();
  sync.wait(patience);
  CHECK(sync.status().at("refused").as_array().size() == 1);

  sync.retry_refused();
  sync.wait(patience);
  CHECK(sync.status().at("refused") == json("[]"));
  CHECK(peer.db.get("a").at("n") == 2);
}

TEST_CASE("evicting needs no network and leaves no tombstone, and a document can be fetched again",
          "[mobile][sync]") {
  Peer peer;
  peer.db.put_many(
      json(R"([{"_id":"pulled","old":true},{"_id":"edited","old":true},{"_id":"new"}])").as_array());
  const Database db = Database::in_memory();
  db.put({{"_id", "pushed"}, {"old", true}});
  const Sync sync = db.sync(peer.options(R"({"live":true})"));
  sync.wait(patience);
  sync.suspend();
  REQUIRE(eventually([&] { return sync.status().at("state") == "suspended"; }));
  db.put(db.get("edited"));
  db.put({{"_id", "unpushed"}, {"old", true}});

  CHECK(sync.evict({{"old", true}}) == json(R"({"evicted":2,"kept":2})"));
  CHECK(ids(db) == json(R"(["edited","new","unpushed"])"));
  CHECK(db.info().at("doc_del_count") == 0);
  sync.resume();
  sync.wait(patience);
  CHECK(ids(peer.db) == json(R"(["edited","new","pulled","pushed","unpushed"])"));

  for (int round = 0; round < 2; ++round) {
    sync.fetch("pushed", patience);
    CHECK(db.get("pushed") == peer.db.get("pushed"));
    CHECK(sync.evict({{"_id", "pushed"}}).at("evicted") == 1);
  }
  CHECK(failure_of([&] { sync.fetch("nowhere", patience); }) == "not_found");
}

TEST_CASE("a deletion is pending, and can be waited for, although it no longer matches", "[mobile][sync]") {
  const Peer peer;
  const Database db = Database::in_memory();
  const Value saved = db.put({{"_id", "a"}, {"shared", true}});
  const Sync sync = db.sync(peer.options(R"({"live":true,"selector":{"shared":true}})"));
  sync.wait(patience);
  sync.suspend();
  REQUIRE(eventually([&] { return sync.status().at("state") == "suspended"; }));
  db.remove("a", text(saved.at("rev")));
  CHECK(sync.pending(10).at("ids") == json(R"(["a"])"));
  sync.resume();
  sync.wait_for("a", patience);
  CHECK(ids(peer.db) == json("[]"));
}

TEST_CASE("a write that races with an eviction is never lost", "[mobile][sync]") {
  const Peer peer;
  constexpr int count = 150;
  boost::json::array documents;
  for (int number = 0; number < count; ++number)
    documents.push_back(boost::json::object{{"_id", std::to_string(number)}});
  peer.db.put_many(documents);
  const Database db = Database::in_memory();
  const Sync sync = db.sync(peer.options(R"({"direction":"pull"})"));
  sync.wait(patience);

  const auto edit = [&](int number) {
    db.update(std::to_string(number), [](const Value& /*old*/) { return Value{{"edited", true}}; });
  };
  std::jthread writer([&] {
    for (int number = 0; number < count; ++number) edit(number);
  });
  for (int number = 0; number < count; number += 10)
    sync.evict({{"_id", {{"$regex", "^" + std::to_string(number / 10) + ".$"}}}});
  writer.join();
  sync.evict(json("{}"));
  CHECK(db.find({{"selector", {{"edited", true}}}, {"limit", 1000}}).all().size() == count);
}

TEST_CASE("a live sync takes new credentials, and can be suspended", "[mobile][sync]") {
  const Peer peer;
  const Database db = Database::in_memory();
  Value options = peer.options(R"({"live":true})");
  options.at("auth") = login("expired");
  Heard heard;
  const Sync sync = db.sync(options, heard.listener());
  CHECK(failure_of([&] { sync.wait(patience); }) == "unauthorized");
  CHECK(heard.ends_with("/state", "failed"));
  CHECK(serialize(sync.status()).find("expired") == std::string::npos);

  sync.set_credentials(json(R"({"auth":null,"headers":{"Authorization":"Basic cGVlcjpzZWNyZXQ="}})"));
  db.put({{"_id", "a"}});
  sync.wait(patience);
  CHECK(ids(peer.db) == json(R"(["a"])"));

  sync.suspend();
  CHECK(heard.ends_with("/state", "suspended"));
  db.put({{"_id", "b"}});
  peer.db.put({{"_id", "c"}});
  if (GENERATE(true, false)) sync.reconnect();
  CHECK(failure_of([&] { sync.wait_for("b", 100ms); }) == "timeout");
  CHECK(sync.status().at("state") == "suspended");
  CHECK(ids(peer.db) == json(R"(["a","c"])"));

  sync.resume();
  sync.wait(patience);
  CHECK(ids(db) == json(R"(["a","b","c"])"));
  CHECK(ids(peer.db) == ids(db));
  CHECK(sync.status().at_pointer("/push/docs_written") == 2);
}

TEST_CASE("closing ends a sync and those who wait for it, also from its listener", "[mobile][sync]") {
  Peer peer;
  const Database db = Database::in_memory();
  const Sync sync = db.sync(peer.options(R"({"live":true})"), [&](const Value& status) {
    if (status.at("state") == "retrying") db.close();
  });
  sync.wait(patience);
  db.put({{"_id", "a"}});
  sync.wait_for("a", patience);
  peer.server.reset();
  CHECK(failure_of([&] {
          db.put({{"_id", "b"}});
          sync.wait_for("b");
        }) == "closed");

  struct sigaction action{};
  sigaction(SIGPIPE, nullptr, &action);
  CHECK(action.sa_handler == SIG_DFL);
}

TEST_CASE("a sync trusts the roots and the key that it is given, and no others", "[mobile][sync]") {
  Peer peer;
  const std::string at = peer.files.path();
  const std::string commands =
      "cd '" + at +
      "' && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=peer" +
      " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem 2>/dev/null &&" +
      " openssl pkey -in key.pem -pubout -outform der | openssl dgst -sha256 -binary | openssl base64 -A "
      ">pin";
  REQUIRE(std::system(commands.c_str()) == 0);
  std::ofstream(peer.config(), std::ios::app) << "[ssl]\nenable = true\nport = 0\ncert_file = " << at
                                              << "/certificate.pem\nkey_file = " << at << "/key.pem\n";
  peer.serve();
  peer.url = text(peer.server->info().at("tls_url"));

  const Database db = Database::in_memory();
  Value options = peer.options();
  const auto outcome = [&] { return failure_of([&] { db.sync(options).wait(patience); }); };
  CHECK(outcome() == "connection_failed");
  options.as_object()["trusted_roots"] = contents_of(at + "/certificate.pem");
  options.as_object()["pinned_keys"] = "sha256//" + std::string(43, 'A') + '=';
  CHECK(outcome() == "connection_failed");
  options.as_object()["pinned_keys"] = "sha256//" + contents_of(at + "/pin");
  CHECK(outcome() == "no error");
}

TEST_CASE("bad options for a sync or a server are refused at once", "[mobile][sync]") {
  const Peer peer;
  const Database db = Database::in_memory();
  for (const char* more : {R"({"pinned_key":"x"})", R"({"pinned_keys":"x"})", R"({"direction":"up"})",
                           R"({"live":1})", R"({"headers":{"X":"a\nb"}})", R"({"auth":{"password":"x"}})"}) {
    CAPTURE(more);
    CHECK(failure_of([&] { db.sync(peer.options(more)).close(); }) == "bad_request");
  }
  CHECK(failure_of([&] { Server(db, {{"username", "peer"}}).close(); }) == "bad_request");
  const Value on_same_port{{"username", "a"}, {"password", "b"}, {"port", peer.port}};
  CHECK(failure_of([&] { Server(db, on_same_port).close(); }) == "cannot_listen");
  CHECK(failure_of([&] { Server(peer.db, on_same_port).close(); }) == "folder_in_use");
}

}  // namespace
}  // namespace coppice
