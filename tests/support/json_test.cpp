#include "support/json.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "support/json_list.hpp"
#include "support/json_writer.hpp"
#include "tests/helpers/errors.hpp"

namespace coppice {
namespace {

using Case = std::pair<std::string, std::string>;

/// A random value in normal form, and as someone else might write it.
class Spelling {
 public:
  explicit Spelling(uint32_t seed) : random_(seed) { value(0); }

  std::string written;
  std::string normal;

 private:
  void token(std::string_view as_written, std::string_view as_normal) {
    if (random_() % 8 == 0) written += " \n";
    written += as_written;
    normal += as_normal;
  }
  void token(std::string_view text) { token(text, text); }

  void string(std::string_view prefix) {
    static const std::vector<Case> characters = {
        {"a", "a"},          {"\\u0061", "a"},       {"\\/", "/"},
        {"\\\"", "\\\""},    {"\\\\", "\\\\"},       {"\\u0022", "\\\""},
        {"\\u005c", "\\\\"}, {"\\n", "\\n"},         {"\\u00e9", "é"},
        {"é", "é"},          {"\\u001f", "\\u001F"}, {"some plain words", "some plain words"}};
    Case text{prefix, prefix};
    for (size_t left = random_() % 4; left > 0; --left) {
      const Case& character = characters[random_() % characters.size()];
      text.first += character.first;
      text.second += character.second;
    }
    token(concat('"', text.first, '"'), concat('"', text.second, '"'));
  }

  void value(int depth) {
    const size_t kind = depth == 0 ? 4 + random_() % 2 : random_() % (depth < 4 ? 6 : 4);
    if (kind == 0) return token(random_() % 2 == 0 ? "null" : "false");
    if (kind == 1) return token(concat(random_() % 1000, ".50"));
    if (kind < 4) return string("");
    const bool is_object = kind == 4;
    token(is_object ? "{" : "[");
    for (size_t index = 0, count = random_() % 5; index < count; ++index) {
      if (index > 0) token(",");
      if (is_object && random_() % 8 == 0) {
        const std::string name = concat("\"twice", index, "\":");
        token(concat(name, "[1],", name), name);
      } else if (is_object) {
        string(concat(index));
        token(":");
      }
      value(depth + 1);
    }
    token(is_object ? "}" : "]");
  }

  std::mt19937 random_;
};

TEST_CASE("every spelling of a value has the same normal form", "[json]") {
  for (uint32_t seed = 0; seed < 3000; ++seed) {
    const Spelling spelling(seed);
    CAPTURE(seed, spelling.written);
    REQUIRE(Json::parse(spelling.written).text() == spelling.normal);
    REQUIRE(Json::parse(spelling.normal).text() == spelling.normal);
  }
}

TEST_CASE("a long list is visited in normal form, and the rest of its object is kept", "[json]") {
  std::vector<std::string> visited;
  const auto rest_of = [&](std::string_view text) {
    visited.clear();
    const auto restart = [&] { visited.clear(); };
    const auto take = [&](JsonView item) { visited.emplace_back(item.text()); };
    return parse_json_list(text, {"docs", restart, take}).text();
  };
  CHECK(rest_of(
            R"({"a":[1], "d\u006fcs": [ {"docs":[2],"b":1,"b":2}, [[3]], "\/", 4 ], "z":[{"docs":[5]}]})") ==
        R"({"a":[1],"docs":[],"z":[{"docs":[5]}]})");
  CHECK(visited == std::vector<std::string>{R"({"docs":[2],"b":2})", "[[3]]", R"("/")", "4"});

  for (const std::string_view other : {R"({"docs":{"a":[1]}})", R"([{"docs":[1]}])", R"({"docs":[]})"}) {
    CHECK(rest_of(other) == other);
    CHECK(visited.empty());
  }
  CHECK(rest_of(R"({"docs":[1],"a":2,"docs":[3]})") == R"({"a":2,"docs":[]})");
  CHECK(visited == std::vector<std::string>{"3"});
  CHECK(error_of([&] { rest_of(R"({"docs":[1])"); }) == "bad_request");
}

TEST_CASE("parsing gives normal form", "[json]") {
  const std::vector<Case> cases = {
      {" { \"a\" : [ 1 , true , null ] ,\n\"b\" : { } } ", R"({"a":[1,true,null],"b":{}})"},
      {"[12345678901234567890123,1.0,1e2,0.1234567890123456789,-0]",
       "[12345678901234567890123,1.0,1e2,0.1234567890123456789,-0]"},
      {R"({"2":0,"1":0,"b":0,"a":0})", R"({"2":0,"1":0,"b":0,"a":0})"},
      {R"({"b":1,"a":2,"b":3})", R"({"a":2,"b":3})"},
      {R"([{"x":{"roles":["boss"],"r\u006fles":[]}}])", R"([{"x":{"roles":[]}}])"},
      {R"({"a":{"a":1},"b":{"a":1}})", R"({"a":{"a":1},"b":{"a":1}})"},
      {R"("\u00e9\/\u0000\u000a\"\\\ud83d\ude00\uffff")", "\"é/\\u0000\\n\\\"\\\\😀\uffff\""},
      {R"(["",""])", R"(["",""])"},
      {"7", "7"},
  };
  for (const auto& [written, normal] : cases) CHECK(Json::parse(written).text() == normal);
}

TEST_CASE("a duplicate is found among many keys", "[json]") {
  std::string members;
  for (int key = 0; key < 500; ++key) members += concat("\"k", key, "\":0,");
  const Json json = Json::parse(concat('{', members, R"("k7":1})"));
  CHECK(json.view().size() == 500);
  CHECK(json["k7"].integer().value() == 1);
}

TEST_CASE("bad JSON is refused", "[json]") {
  const std::vector<std::string> cases = {
      "",
      "{",
      "[1,]",
      "{} x",
      std::string("{}\0{}", 5),
      "01",
      "1e400",
      "-2e308",
      "NaN",
      R"("\ud800")",
      R"("\udc00")",
      "\"\xFF\"",
      "\"\xC0\x80\"",
      "\"\xED\xA0\x80\"",
      "\"a\nb\"",
      R"("\x")",
      "{'a':1}",
      "\"a long string with a control \x1F character in the middle of it\""};
  for (const std::string& text : cases) {
    CAPTURE(text);
    CHECK(error_of([&] { Json::parse(text); }) == "bad_request");
  }
}

TEST_CASE("nesting is bounded", "[json]") {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(Json::try_parse(nested(max_json_depth)));
  CHECK_FALSE(Json::try_parse(nested(max_json_depth + 1)));
  CHECK_FALSE(Json::try_parse(nested(1'000'000)));
}

TEST_CASE("a view reads values in place", "[json]") {
  const Json json =
      Json::parse(R"({"s":"a\"},[\\","n":-2.5,"q\"":{"deep":[1,[2,"]"],{}]},"a\\n":1,"a\n":2,"i":7})");
  CHECK(json["s"].string() == "a\"},[\\");
  CHECK(json["n"].number() == -2.5);
  CHECK_FALSE(json["n"].integer());
  CHECK(json["q\""]["deep"].size() == 3);
  CHECK(json["a\\n"].text() == "1");
  CHECK(json["a\n"].text() == "2");
  CHECK(json["i"].text() == "7");
  CHECK_FALSE(json["absent"]["deeper"].exists());
  CHECK(Json::parse("1e-400").view().number() == 0);
}

TEST_CASE("written strings read back, and bad bytes are replaced", "[json]") {
  std::string every_ascii;
  for (int code = 0; code < 128; ++code) every_ascii += static_cast<char>(code);
  const Json written = to_json(every_ascii + "é😀");
  CHECK(Json::parse(written.text()) == written);
  CHECK(written.view().string() == every_ascii + "é😀");
  CHECK(to_json("a\xFF\xE2\x82z").view().string() == "a\uFFFD\uFFFD\uFFFDz");
  CHECK(json_object({{"a", 100000.0}, {"b", std::vector<int>{1, 2}}, {"c", nullptr}}).text() ==
        R"({"a":100000,"b":[1,2],"c":null})");
}

}  // namespace
}  // namespace coppice
