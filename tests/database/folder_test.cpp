#include "database/folder.hpp"

#include <catch2/catch.hpp>
#include <mutex>

#include "database/users.hpp"
#include "support/json_writer.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/temp_folder.hpp"
#include "views/design_document.hpp"

using namespace coppice;

TEST_CASE("stored password hashes verify against published vectors", "[password]") {
  // RFC 6070, the first 32 bytes of RFC 7914's second vector, and FIPS 180's SHA-1 of "abc".
  const auto [text, password] = GENERATE(table<std::string, std::string>({
      {"-pbkdf2-4b007901b765489abead49d926f721d065a429c1,salt,4096", "password"},
      {"-pbkdf2:sha256-4ddcd8f60b98be21830cee5ef22701f9641a4418d04c0414aeff08876b34ab56,NaCl,80000",
       "Password"},
      {"-hashed-a9993e364706816aba3e25717850c26c9cd0d89d,c", "ab"},
  }));
  CAPTURE(text);
  const std::optional<PasswordHash> hash = PasswordHash::parse(text);
  REQUIRE(hash);
  CHECK(hash->verify(password));
  CHECK_FALSE(hash->verify(password + "x"));
  CHECK(hash->str() == text);

  std::string fields;
  JsonWriter writer(fields);
  hash->write_fields(writer.begin_object());
  writer.end_object();
  CHECK(PasswordHash::from_fields(JsonView::trusted(fields)) == hash);
}

TEST_CASE("text that is no usable hash is not taken for one", "[password]") {
  const std::string text =
      GENERATE("secret", "-pbkdf2", "-pbkdf2-aa,salt", "-pbkdf2-aa,salt,0", "-pbkdf2-,salt,1",
               "-pbkdf2:md5-aa,salt,1", "-pbkdf2-aa,salt,4000000000", "-hashed-aa");
  CAPTURE(text);
  CHECK_FALSE(PasswordHash::parse(text));
}

TEST_CASE("by default a password takes 600,000 rounds, and the users database stays closed", "[folder]") {
  const TempFolder path;
  Folder folder(path.path());
  folder.create_system_databases();
  folder.open("_users").put(
      {.id = "org.couchdb.user:a", .body = R"({"name":"a","type":"user","roles":["r"],"password":"pw"})"});

  const std::optional<Account> account = find_account(folder, "a");
  REQUIRE(account);
  CHECK(account->user == User{.name = "a", .roles = {"r"}});
  CHECK(account->password->iterations == 600'000);
  CHECK(error_of([&] { folder.open("_users", account->user); }) == "forbidden");
  const User named_admin{.name = "root", .roles = {"_admin"}};
  CHECK(error_of([&] { folder.open("_users", named_admin).set_security(Json::parse("{}")); }) == "forbidden");
}

TEST_CASE("rules survive a restart, and a handle follows a change of them", "[folder]") {
  const TempFolder path;
  const User member{.name = "m"};
  {
    Folder folder(path.path());
    const Database database = folder.create("db");
    database.set_security(Json::parse(R"({"members":{"names":["m"]}})"));
    database.put({.id = "_design/a",
                  .body = R"j({"validate_doc_update":"function () { throw {forbidden: 'no'}; }"})j"});
  }
  Folder folder(path.path());
  const Database as_member = folder.open("db", member);
  CHECK(error_of([&] { as_member.put({.id = "x"}); }) == "forbidden");
  CHECK_FALSE(as_member.is_quick_to_write({.id = "x"}));

  const Database as_admin = folder.open("db");
  const auto design = as_admin.design("_design/a");
  as_admin.put({.id = "_design/b"});
  CHECK(as_admin.design("_design/a") == design);
  as_admin.purge({{.id = "_design/a", .revs = {design->rev}}});
  CHECK(error_of([&] { as_member.put({.id = "x"}); }) == "no error");
  CHECK(as_member.is_quick_to_write({.id = "x"}));

  as_admin.set_security(Json::parse(R"({"members":{"names":["other"]}})"));
  CHECK(error_of([&] { as_member.require_member(); }) == "forbidden");
}

TEST_CASE("a listener hears of each database's events in order", "[folder]") {
  const TempFolder path;
  std::mutex mutex;
  std::string heard;
  {
    std::optional<Folder> folder(std::in_place, path.path());
    const Subscription subscription =
        folder->watch([&](const DatabaseIdentity& database, DatabaseEvent event) {
          const std::lock_guard lock(mutex);
          heard += database.name + (event == DatabaseEvent::created   ? "+"
                                    : event == DatabaseEvent::deleted ? "-"
                                                                      : "~");
        });
    folder->create("a").put({.id = "x"});
    folder->create("b");
    folder->remove("a");
    folder.reset();
  }
  CHECK(heard == "a+a~b+a-");
}
