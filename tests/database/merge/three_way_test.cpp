#include "database/merge/three_way.hpp"

#include <catch2/catch.hpp>

#include "support/error.hpp"
#include "support/json_writer.hpp"

using namespace coppice;

namespace {

/// JSON written with single quotes.
std::string json(std::string text) {
  std::replace(text.begin(), text.end(), '\'', '"');
  return Json::parse(text).text();
}

MergeRules rules_with(const std::string& members) {
  MergeRules rules;
  rules.add_from(JsonView::trusted(json("{'merge':[{'selector':{}," + members + "}]}")));
  return rules;
}

const MergeRule& only_rule(const MergeRules& rules) { return *rules.find({.id = "a"}, {.id = "a"}); }

/// The merged body, or the paths of the clashes.
std::string merged(const std::string& rule, const std::string& base, const std::string& winner,
                   const std::string& loser) {
  const MergeRules rules = rules_with(rule);
  const auto result = ThreeWayMerge(only_rule(rules)).merge({json(base)}, {json(winner)}, {json(loser)});
  return result.clashes.empty() ? result.contents.body : to_json(result.clashes).text();
}

struct Example {
  std::string behaviour;
  std::string base, winner, loser, expected;
};

void check_examples(const std::string& rule, const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    CAPTURE(example.behaviour);
    CHECK(merged(rule, example.base, example.winner, example.loser) == json(example.expected));
  }
}

}  // namespace

TEST_CASE("with no policy, what one side changed is taken and the rest clashes", "[merge]") {
  check_examples(
      "'fields':{}",
      {{"separate fields", "{'a':1,'b':1,'c':1}", "{'a':2,'b':1,'c':1}", "{'d':4,'a':1,'b':3}",
        "{'a':2,'b':3,'d':4}"},
       {"nested", "{'o':{'a':1,'b':1}}", "{'o':{'a':2,'b':1}}", "{'o':{'a':1,'b':2}}", "{'o':{'a':2,'b':2}}"},
       {"the same change", "{'a':1}", "{'a':2}", "{'a':2,'b':1}", "{'a':2,'b':1}"},
       {"both add an object", "{}", "{'o':{'a':1}}", "{'o':{'b':2}}", "{'o':{'a':1,'b':2}}"},
       {"each removes a field", "{'a':1,'b':1}", "{'b':1}", "{'a':1}", "{}"},
       {"numbers keep their text", "{'a':1,'n':1.50}", "{'a':1e2,'n':1.50}",
        "{'a':1,'n':1.50,'b':12345678901234567890123}", "{'a':1e2,'n':1.50,'b':12345678901234567890123}"},
       {"respelling is no change", "{'a':1.0,'l':[{'x':1,'y':2}]}", "{'a':1,'l':[{'y':2,'x':1}]}",
        "{'a':5,'l':[]}", "{'a':5,'l':[]}"},
       {"digits past a double's differ", "{'a':9007199254740992}", "{'a':9007199254740993}", "{'a':1}",
        "['a']"},
       {"null is not missing", "{'a':1}", "{'a':null}", "{}", "['a']"},
       {"arrays are whole values", "{'a':[1]}", "{'a':[1,2]}", "{'a':[1,3]}", "['a']"},
       {"removed against changed inside", "{'o':{'a':1}}", "{}", "{'o':{'a':2}}", "['o']"},
       {"every clash is named", "{}", "{'a.b':1,'o':{'c':1}}", "{'a.b':2,'o':{'c':2}}",
        R"(['a\\.b','o.c'])"}});
  check_examples("'otherwise':'winner'", {{"only the clashing field", "{'a':1,'b':1,'c':1}", "{'a':2,'b':1}",
                                           "{'a':3,'b':3,'c':3}", "{'a':2,'b':3}"}});
}

TEST_CASE("a counter adds both differences", "[merge]") {
  check_examples("'fields':{'n':'counter','o.n':'counter'}",
                 {{"up and down", "{'n':10}", "{'n':15}", "{'n':8}", "{'n':13}"},
                  {"equal documents", "{'n':5,'o':{'n':1}}", "{'n':6,'o':{'n':2}}", "{'n':6,'o':{'n':2}}",
                   "{'n':7,'o':{'n':3}}"},
                  {"exact decimals", "{}", "{'n':0.1}", "{'n':0.2}", "{'n':0.3}"},
                  {"past a double", "{'n':9007199254740992}", "{'n':9007199254740993}",
                   "{'n':9007199254740993}", "{'n':9007199254740994}"},
                  {"removed is zero", "{'n':5}", "{}", "{'n':7}", "{'n':2}"},
                  {"removed by both", "{'n':5,'o':{'n':1}}", "{}", "{'a':1}", "{'a':1}"},
                  {"not a number", "{'n':5}", "{'n':'six'}", "{'n':7}", "['n']"},
                  {"no number to start from", "{'n':'none'}", "{'n':1}", "{'n':1}", "['n']"},
                  {"too large for any reader", "{}", "{'n':1e308}", "{'n':1e308}", "['n']"}});
}

TEST_CASE("a set takes both sides' additions and removals", "[merge]") {
  check_examples("'fields':{'s':'set'}",
                 {{"both", "{'s':['a','b','c']}", "{'s':['x','a','c','y']}", "{'s':['b','c','z','y']}",
                   "{'s':['x','c','y','z']}"},
                  {"by value", "{}", "{'s':[1,{'a':1,'b':2},1]}", "{'s':[1.0,'1',{'b':2,'a':1}]}",
                   "{'s':[1,{'a':1,'b':2},'1']}"},
                  {"removed is empty", "{'s':['a']}", "{}", "{'s':['a','b']}", "{'s':['b']}"},
                  {"not an array", "{'s':[]}", "{'s':'a'}", "{'s':['b']}", "['s']"}});
}

TEST_CASE("text merges by lines", "[merge]") {
  check_examples("'fields':{'t':'text'}",
                 {{"apart", R"({'t':'a\nb\nc'})", R"({'t':'é\nb\nc'})", R"({'t':'a\nb\nc\nd'})",
                   R"({'t':'é\nb\nc\nd'})"},
                  {"a final newline stays", R"({'t':'a\nb\nc\n'})", R"({'t':'b\nc\n'})",
                   R"({'t':'a\nb\nC\n'})", R"({'t':'b\nC\n'})"},
                  {"the same line", R"({'t':'a\nb'})", R"({'t':'a\nx'})", R"({'t':'a\ny'})", "['t']"},
                  {"removed", "{'t':'a'}", "{}", "{'t':'b'}", "['t']"}});
  const auto long_text = [](const std::string& first, const std::string& last) {
    return json_object({{"t", first + std::string(30'000, '\n') + last}}).text();
  };
  CHECK(merged("'fields':{'t':'text'}", long_text("a", "b"), long_text("A", "b"), long_text("a", "B")) ==
        R"(["t"])");
}

TEST_CASE("max, min and winner pick, but only where both sides changed", "[merge]") {
  check_examples("'fields':{'seen.at':'max','low':'min','w':'winner'}",
                 {{"numbers", "{}", "{'seen':{'at':9},'low':9,'w':1}", "{'seen':{'at':10},'low':10,'w':2}",
                   "{'seen':{'at':10},'low':9,'w':1}"},
                  {"dates", "{}", "{'low':'2024-02-01'}", "{'low':'2024-01-31'}", "{'low':'2024-01-31'}"},
                  {"one side", "{'low':1,'w':1}", "{'low':5,'w':1}", "{'low':1,'w':2}", "{'low':5,'w':2}"},
                  {"removed", "{'low':1,'w':1}", "{}", "{'low':2,'w':2}", "{'low':2}"}});
}

TEST_CASE("an array by key merges element by element", "[merge]") {
  check_examples(
      "'fields':{'l':{'by':'k'},'l.n':'counter'}",
      {{"add, remove and change", "{'l':[{'k':1,'a':1,'b':1},{'k':2}]}",
        "{'l':[{'k':3},{'k':1,'a':2,'b':1}]}", "{'l':[{'k':4},{'k':2},{'k':1,'a':1,'b':2}]}",
        "{'l':[{'k':3},{'k':1,'a':2,'b':2},{'k':4}]}"},
       {"counters inside", "{'l':[]}", "{'l':[{'k':'milk','n':1}]}", "{'l':[{'k':'milk','n':1}]}",
        "{'l':[{'k':'milk','n':2}]}"},
       {"a field inside", "{'l':[{'k':7,'a':1}]}", "{'l':[{'k':7,'a':2}]}", "{'l':[{'k':7,'a':3}]}",
        "['l[7].a']"},
       {"removed against changed", "{'l':[{'k':7,'a':1}]}", "{'l':[]}", "{'l':[{'k':7,'a':3}]}", "['l[7]']"},
       {"a shared key", "{'l':[]}", "{'l':[{'k':1},{'k':1}]}", "{'l':[{'k':2}]}", "['l']"},
       {"no key", "{'l':[]}", "{'l':[{'a':1}]}", "{'l':[{'k':2}]}", "['l']"}});
}

TEST_CASE("where common ancestors clash, neither side's value passes for unchanged", "[merge]") {
  const MergeRules rules = rules_with("'fields':{}");
  ThreeWayMerge merge(only_rule(rules));
  const Contents base = merge.merge_bases({json("{'a':0}")}, {json("{'a':1}")}, {json("{'a':2}")});
  CHECK(merge.merge(base, {json("{'a':1}")}, {json("{'a':2}")}).clashes == std::vector<std::string>{"a"});
  const auto agreed = merge.merge(base, {json("{'a':2}")}, {json("{'a':2,'b':1}")});
  CHECK(agreed.clashes.empty());
  CHECK(agreed.contents.body == json("{'a':2,'b':1}"));
}

TEST_CASE("a malformed rule is refused with the path of the mistake", "[merge]") {
  const auto [rules, path] = GENERATE(table<std::string, std::string>({
      {"{}", "`merge`"},
      {"[{'selector':{}},7]", "`merge[1]`"},
      {"[{}]", "`merge[0].selector`"},
      {"[{'selector':{'a':{'$like':1}}}]", "`merge[0].selector`"},
      {"[{'selector':{},'feilds':{}}]", "`merge[0].feilds`"},
      {"[{'selector':{},'fields':[]}]", "`merge[0].fields`"},
      {"[{'selector':{},'otherwise':'loser'}]", "`merge[0].otherwise`"},
      {"[{'selector':{},'fields':{'a':'sum'}}]", "`merge[0].fields.a`"},
      {"[{'selector':{},'fields':{'a..b':'set'}}]", "`merge[0].fields.a..b`"},
      {"[{'selector':{},'fields':{'_rev':'max'}}]", "`merge[0].fields._rev`"},
      {"[{'selector':{},'fields':{'a':{'by':1}}}]", "`merge[0].fields.a.by`"},
      {"[{'selector':{},'fields':{'a':'set','a.b':'max'}}]", "`merge[0].fields.a.b`"},
      {"[{'selector':{},'fields':{'a.b':'max','a':'set'}}]", "`merge[0].fields.a`"},
  }));
  CAPTURE(rules);
  CHECK_THROWS_WITH(MergeRules().add_from(JsonView::trusted(json("{'merge':" + rules + "}"))),
                    Catch::StartsWith(path));
}
