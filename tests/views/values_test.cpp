// Collation and the built-in reductions.

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>

#include "support/text.hpp"
#include "tests/helpers/errors.hpp"
#include "views/reduce/reducers.hpp"

using namespace coppice;

namespace {

std::vector<JsonView> elements_of(JsonView array) {
  std::vector<JsonView> values;
  for (const JsonView value : array.elements()) values.push_back(value);
  return values;
}

/// Each element lists values that are equal, and less than those of the next.
void check_order(std::string_view text, Collation collation) {
  const Json json = Json::parse(text);
  std::vector<std::pair<size_t, JsonView>> ranked;
  for (const JsonView equals : json.view().elements()) {
    const size_t rank = ranked.size();
    for (const JsonView value : equals.elements()) ranked.emplace_back(rank, value);
  }
  for (const auto& [left_rank, left] : ranked) {
    for (const auto& [right_rank, right] : ranked) {
      CAPTURE(left.text(), right.text());
      const std::string left_key = sort_key(left, collation);
      const std::string right_key = sort_key(right, collation);
      CHECK((collate(left, right, collation) == (left_rank <=> right_rank)));
      CHECK(((left_key <=> right_key) == (left_rank <=> right_rank)));
      CHECK(left_key.starts_with(right_key) == (left_rank == right_rank));
    }
  }
}

/// Reduces the values in runs of `run_length`, and then the runs' summaries. Each value is its own key.
std::string reduce(std::string_view name, const std::vector<JsonView>& values, size_t run_length) {
  const std::unique_ptr<Reducer> runs = make_builtin_reducer(name);
  const std::unique_ptr<Reducer> whole = make_builtin_reducer(name);
  for (size_t index = 0; index < values.size(); ++index) {
    runs->add_row({.key = values[index], .value = values[index]});
    if ((index + 1) % run_length == 0 || index + 1 == values.size()) whole->add_summary(runs->take_summary());
  }
  return whole->take_value().text();
}

}  // namespace

TEST_CASE("values collate as in CouchDB, and equivalent ones are equal", "[collation]") {
  check_order(R"([[null], [false], [true], [-1e300], [-10], [-1.5], [-1.25], [-1, -1.0], [-5e-324],
    [0, -0, 0.0, -0.0], [5e-324], [0.1, 0.10000000000000000555], [1], [1.01], [2], [10, 1e1, 10.0], [101],
    [9007199254740992], [9007199254740993], [100000000000000000000000, 1e23], [1.7e308],
    [""], [" "], ["_"], ["-"], ["1"], ["10"], ["2"], ["a"], ["A"], ["aa"], ["b"], ["B"], ["e"],
    ["\u00e9", "e\u0301"], ["q\u0323\u0307", "q\u0307\u0323"], ["z"], ["\uffff"],
    [[]], [[null]], [["a"]], [["a", 1]], [["A"]], [[[]]], [[{}]],
    [{}], [{"a": 1}], [{"a": 2}], [{"b": 1}], [{"b": 1, "a": 0}]])",
              Collation::unicode);
}

TEST_CASE("long strings collate by their last letter", "[collation]") {
  for (const std::string_view letter : {"a", "\uFDFA"}) {
    std::string start;
    for (int count = 0; count < 300; ++count) start += letter;
    check_order(concat("[[\"", start, "a\"],[\"", start, "A\"],[\"", start, "b\"]]"), Collation::unicode);
  }
}

TEST_CASE("raw collation is Erlang's order", "[collation]") {
  check_order(
      R"([[-1], [2, 2.0], [false], [null], [true], [{}], [{"a": 1}], [[]], [["B"]], [["a"]], [""], ["B"],
    ["a"], ["a\u0000"], ["a\u0001"], ["a\u0002"], ["e\u0301"], ["\u00e9"], ["\uffff"], ["\ud83d\ude00"]])",
      Collation::raw);
}

TEST_CASE("built-in reductions give one answer however the rows are split", "[reduce]") {
  const auto [name, values, expected] = GENERATE(table<std::string, std::string, std::string>({
      {"_sum", "[0.1,0.2]", "0.3"},
      {"_sum", "[1e300,1,-1e300]", "1"},
      {"_sum", "[1.50,-1.5]", "0"},
      {"_sum", "[-0.25,1e-3]", "-0.249"},
      {"_sum", "[1e21,1.5E+21]", "2500000000000000000000"},
      {"_sum", "[1e40,5e39]", "1.5e40"},
      {"_sum", "[5e-324,5e-324]", "1e-323"},
      {"_sum", "[1,1e-99999999999]", "1"},
      {"_sum", "[9007199254740992,1,9223372036854775807]", "9232379236109516800"},
      {"_sum", "[99999999999999999999999999999999999999,0.01]", "99999999999999999999999999999999999999.01"},
      {"_sum", "[1,[1,2],[]]", "[2,2]"},
      {"_sum", R"([{"b":1,"a":{"x":[1]}},{"a":{"x":2,"y":0.5}},{}])", R"({"a":{"x":[3],"y":0.5},"b":1})"},
      {"_stats", "[0.1,-2,0.2]", R"({"sum":-1.7,"count":3,"min":-2,"max":0.2,"sumsqr":4.05})"},
      {"_stats", R"([3,{"sum":3,"count":2,"min":1,"max":2,"sumsqr":5,"other":0}])",
       R"({"sum":6,"count":3,"min":1,"max":3,"sumsqr":14})"},
      {"_stats", "[[1,1e200],[3,-1e200]]",
       R"([{"sum":4,"count":2,"min":1,"max":3,"sumsqr":10},)"
       R"({"sum":0,"count":2,"min":-1e200,"max":1e200,"sumsqr":2e400}])"},
      {"_count", R"([null,"a",{}])", "3"},
      {"_first", "[2,1,3,0]", "2"},
      {"_last", "[2,0,3,1]", "1"},
      {"_top_3", R"([2,10,"a",10,null,9])", R"(["a",10,9])"},
      {"_bottom_2", "[3,1,1,2]", "[1,2]"},
      {"_approx_count_distinct", R"([1,"\u00e9",1,"e\u0301",2])", "3"},
  }));
  const size_t run_length = GENERATE(1, 2, 100);
  CAPTURE(name, values, run_length);
  CHECK(reduce(name, elements_of(Json::parse(values)), run_length) == expected);
}

TEST_CASE("a value that cannot be added is named as the cause", "[reduce]") {
  const auto [name, values, culprit] = GENERATE(table<std::string, std::string, std::string>({
      {"_sum", R"([1,"s",2,null])", R"("s")"},
      {"_sum", R"([1,{"a":1}])", R"({"a":1})"},
      {"_sum", "[[1,[2]]]", "[1,[2]]"},
      {"_stats", R"([1,2,"s"])", R"("s")"},
      {"_stats", R"([{"sum":1}])", R"({"sum":1})"},
  }));
  const size_t run_length = GENERATE(1, 100);
  const Json value = Json::parse(reduce(name, elements_of(Json::parse(values)), run_length));
  CHECK(value["error"].string() == "builtin_reduce_error");
  CHECK(value["caused_by"].text() == culprit);
}

TEST_CASE("a sum does not depend on the order of its terms", "[reduce]") {
  const Json terms = Json::parse("[1e16,0.1,-1e16,0.7,1e-20,123456.789,3e100,-3e100,0.2,-1e-20]");
  std::vector<JsonView> values = elements_of(terms);
  std::mt19937 random(1);
  for (size_t round = 0; round < 50; ++round) {
    std::shuffle(values.begin(), values.end(), random);
    CHECK(reduce("_sum", values, round % 4 + 1) == "123457.789");
  }
}

TEST_CASE("a sum of objects with ever new names overflows", "[reduce]") {
  const std::unique_ptr<Reducer> reducer = make_sum_reducer();
  for (int name = 0; name <= 100'000; ++name) {
    reducer->add_row({.value = JsonView::trusted(concat("{\"", name, "\":1}"))});
  }
  CHECK(error_of([&] { reducer->take_value(); }) == "reduce_overflow_error");
  reducer->add_row({.value = JsonView::trusted("1")});
  CHECK(reducer->take_value().text() == "1");
}

TEST_CASE("distinct keys are counted to within a few per cent", "[reduce]") {
  const int count = GENERATE(100, 3000, 50'000);
  std::string text = "[0";
  for (int row = 1; row < 2 * count; ++row) text += concat(',', row % count);
  CHECK(std::stod(reduce("_approx_count_distinct", elements_of(Json::parse(text + "]")), 70)) ==
        Approx(count).epsilon(0.06));
}
