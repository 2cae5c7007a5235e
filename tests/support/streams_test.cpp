#include <catch2/catch.hpp>
#include <filesystem>

#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/log.hpp"
#include "support/payload.hpp"
#include "support/random.hpp"
#include "support/signal.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

TEST_CASE("digests, HMACs and password keys are the standard ones", "[digest]") {
  Hasher md5(DigestKind::md5);
  CHECK(to_hex(md5.update("a").update({}).update("bc").finish()) == "900150983cd24fb0d6963f7d28e17f72");
  CHECK(to_hex(md5.finish()) == "d41d8cd98f00b204e9800998ecf8427e");
  CHECK(to_hex(hmac(DigestKind::sha1, {}, {})) == "fbdb1d1b18aa6c08324b7d64b71fb76370690e1d");
  CHECK(to_hex(hmac(DigestKind::sha512, std::string(200, 'k'), "text"))
            .starts_with("1e035a94da201ddf12da1331"));
  CHECK(to_hex(key_from_password(DigestKind::sha1, "password", "salt", 2)) ==
        "ea6c014dc72d6f8ccd1ed92ace1d41f0d8de8957");
  CHECK(to_hex(key_from_password(DigestKind::sha224, "password", {}, 3))
            .starts_with("41712200b6c2c86a4a4b3ebb"));
}

TEST_CASE("base64 reads back, and refuses what is not base64", "[encoding]") {
  for (size_t size = 0; size < 8; ++size) {
    const std::string bytes = random_bytes(size);
    CHECK(from_base64(to_base64(bytes)).value() == bytes);
    CHECK(from_base64url(to_base64url(bytes)).value() == bytes);
  }
  CHECK(from_base64("YW\r\nJj\n").value() == "abc");
  for (const char* const text : {"YQ", "!!!!", "Y=Q=", "====", "YQ==YQ=="})
    CHECK_FALSE(from_base64(text).has_value());
}

TEST_CASE("large content is spooled to a file that goes with it", "[content]") {
  const TempFolder spool;
  const std::string bytes = random_bytes(1'000'003);
  ContentWriter writer(spool.path());
  for (size_t at = 0; at < bytes.size(); at += 70'000)
    writer.append(std::string_view(bytes).substr(at, 70'000));
  ContentPtr content = writer.finish();

  CHECK((content->read_all() == bytes));
  CHECK_FALSE(std::filesystem::is_empty(spool.path()));
  content.reset();
  CHECK(std::filesystem::is_empty(spool.path()));
}

TEST_CASE("a payload gives the same bytes however it is cut", "[payload]") {
  const std::string bytes = random_bytes(1000);
  const std::string expected = "a" + to_base64(bytes) + "b" + bytes.substr(10, 500) + "c";
  for (const size_t wanted : {1, 2, 7, 64, 100'000}) {
    Payload payload("a");
    payload.append_base64(memory_content(bytes));
    payload.text() += "b";
    payload.append(memory_content(bytes), 10, 500);
    payload.text() += "c";
    std::string out;
    do {
      REQUIRE(out.size() + payload.size() == expected.size());
    } while (payload.read(out, wanted));
    CHECK((out == expected));
  }
}

TEST_CASE("a listener may end its own subscription", "[signal]") {
  Signal signal;
  int calls = 0;
  Subscription subscription;
  subscription = signal.subscribe([&] {
    ++calls;
    subscription = {};
  });
  signal.notify();
  signal.notify();
  CHECK(calls == 1);
}

TEST_CASE("users' text cannot start a new log line", "[log]") {
  std::string logged;
  set_log_sink([&](LogLevel /*level*/, std::string_view line) { logged = line; });
  write_log(LogLevel::error, "a\n[error] forged");
  set_log_sink({});
  CHECK(logged == "a\\x0a[error] forged");
}

}  // namespace
}  // namespace coppice
