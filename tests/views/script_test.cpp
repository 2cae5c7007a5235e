#include <catch2/catch.hpp>
#include <thread>

#include "support/json_writer.hpp"
#include "tests/helpers/errors.hpp"
#include "views/script/functions.hpp"
#include "views/script/preemption.hpp"

namespace coppice {
namespace {

Document document_of(std::string_view json) { return parse_document(Json::parse(json)); }

DesignDocument design_of(const Json& body) {
  return DesignDocument::parse({.id = "_design/test", .body = body.text()});
}

DesignDocument design_with_view(std::string_view map, std::string_view reduce = "") {
  const Json view = json_object({{"map", map}, {"reduce", reduce}});
  const Json lib = Json::parse(R"({"one": "exports.value = require('./deep/two').value - 1",
                                   "deep": {"two": "module.exports = {value: 2, one: require('../one')}"}})");
  return design_of(
      json_object({{"views", json_object({{"lib", lib}, {"v", view}})}, {"outside", "exports.a=1"}}));
}

/// As "key value; key value; ".
std::string text_of(std::span<const EmittedRow> rows) {
  std::string text;
  for (const EmittedRow& row : rows) text += concat(row.key.text(), ' ', row.value.text(), "; ");
  return text;
}

std::string map_with(std::string_view source, std::string_view document = R"({"_id":"a"})",
                     const ScriptLimits& limits = {}) {
  ScriptPool pool(limits);
  const DesignDocument design = design_with_view(source);
  return text_of(MapFunction(pool, design, design.views[0]).map(document_of(document)));
}

std::string map_body(std::string_view body, std::string_view document = R"({"_id":"a"})",
                     const ScriptLimits& limits = {}) {
  return map_with(concat("function (doc) {", body, "}"), document, limits);
}

/// As "name: reason", or "accepted".
std::string verdict_of(std::string_view body, const Document& proposed, const Document* stored = nullptr) {
  ScriptPool pool;
  const DesignDocument design = design_of(
      json_object({{"validate_doc_update", concat("function (doc, old, user, security) {", body, "}")}}));
  const auto refusal = ValidateFunction(pool, design)
                           .refusal(proposed, stored, Json::parse(R"({"name":"ann"})"), Json::parse("{}"));
  return refusal ? concat(refusal->name(), ": ", refusal->reason()) : "accepted";
}

using Case = std::pair<std::string_view, std::string_view>;

}  // namespace

TEST_CASE("a design document's fields must have CouchDB's types", "[design]") {
  const Case cases[] = {
      {R"({"filters":1})", "`filters` field must have object type"},
      {R"({"shows":{"a":1}})", "`shows.a` field must have string or object type"},
      {R"({"options":{"local_seq":1}})", "`options.local_seq` field must have boolean type"},
      {R"({"rewrites":1})", "`rewrites` field must have array or string type"},
      {R"({"validate_doc_update":null})", "`validate_doc_update` field must have string type"},
      {R"({"views":{"lib":1}})", "`views.lib` field must have object type"},
      {R"({"views":{"a":{}}})", "View `a` must contain map function"},
      {R"({"views":{"a":{"map":{}}}})", "`views.a.map` field must have string type"},
      {R"({"language":"query","views":{"a":{"map":""}}})", "`views.a.map` field must have object type"},
      {R"({"views":{"a":{"map":"","reduce":"_top_0"}}})", "`_top_0` is not a supported reduce function."},
  };
  for (const auto& [body, reason] : cases) {
    CHECK_THROWS_WITH(design_of(Json::parse(body)), Catch::StartsWith(std::string(reason)));
  }
}

TEST_CASE("a function may be written in any of the usual ways", "[script]") {
  for (const std::string_view source : {
           "function(doc){emit(1,2)}",
           "\r\n /* function (a) */ function /* é */ (doc) { emit(1, 2); };; // function (b)",
           "doc => emit(1, 2);",
           "(function (doc) { emit(1, 2) })",
           "function map(doc) { emit(1, 2) };\n",
           "const s = 'é😀 function ('; function one() { return 1 } function (doc) { emit(one(), 2) }",
           "var two = function () { return 2 }\nfunction (doc) { emit(doc?.x ?? 1, two()) }",
           "function (doc) { emit(require('views/lib/one').value, sum([1, 1])) }",
       }) {
    CAPTURE(source);
    CHECK(map_with(source) == "1 2; ");
  }
}

TEST_CASE("code that gives no plain function does not compile", "[script]") {
  ScriptPool pool({.timeout_ms = 20});
  for (const std::string_view source :
       {"", "1", "junk junk", "function (doc) {", "var f = function () {}", "function a() {} function b() {}",
        "async (doc) => {}", "function* g(doc) {}", "throw null", "for (;;) {}"}) {
    CAPTURE(source);
    CHECK(error_of([&] { pool.check(design_with_view(source)); }) == "compilation_error");
  }
  CHECK(error_of([&] { pool.check(design_with_view("doc => {}", "junk junk")); }) == "compilation_error");
}

TEST_CASE("another language is stored, but never run", "[script]") {
  ScriptPool pool;
  const DesignDocument design =
      design_of(Json::parse(R"({"language":"erlang","views":{"v":{"map":"fun"}}})"));
  CHECK_NOTHROW(pool.check(design));
  CHECK(error_of([&] { MapFunction(pool, design, design.views[0]); }) == "unknown_query_language");
}

TEST_CASE("emitted values become JSON as JSON.stringify makes it", "[script]") {
  const Case cases[] = {
      {"emit()", "null null; "},
      {"emit(NaN, [undefined, () => 1, Infinity, -0, , Symbol()])", "null [null,null,null,0,null,null]; "},
      {"emit(0.1 + 0.2, [1e21, 1e-7, 2 ** 53, 1e5 + 0.5, 2 ** 40, -1e-6])",
       "0.30000000000000004 [1e+21,1e-7,9007199254740992,100000.5,1099511627776,-0.000001]; "},
      {"emit({a: undefined, b: 1, 2: 0, c() {}}, new Date(0))",
       R"({"2":0,"b":1} "1970-01-01T00:00:00.000Z"; )"},
      {"emit([Object(1), Object('s'), /x/], {a: {toJSON: key => key}})", R"([1,"s",{}] {"a":"a"}; )"},
      {R"(emit('\ud83d-\ud83d\ude00\ud55c', '\0"\n'))", "\"\uFFFD-😀한\" \"\\u0000\\\"\\n\"; "},
      {R"(emit({'\ud800': 1, '\ud801': 2}))", "{\"\uFFFD\":2} null; "},
      {"const key = []; emit(key, 1); key.push('later')", R"(["later"] 1; )"},
      {"emit(1); throw 'all of its rows are lost'", ""},
      {"emit(1); const loop = []; loop[0] = loop; emit(loop)", ""},
      {"emit(1); emit(1n)", ""},
      {"emit(1); (function deeper() { deeper() })()", ""},
      {"emit(1); require('outside')", ""},
      {"emit(eval('1'))", ""},
      {"emit(new Function('return 1')())", ""},
      {"emit(emit.constructor('return 1')())", ""},
      {"emit((function* () {}).constructor('yield 1')().next())", ""},
      {"emit(emit instanceof Function, emit.constructor === Function)", "true true; "},
      {"emit(typeof std + typeof os + typeof print + typeof host)",
       R"("undefinedundefinedundefinedundefined" null; )"},
  };
  for (const auto& [body, rows] : cases) {
    CAPTURE(body);
    CHECK(map_body(body) == rows);
  }
}

TEST_CASE("a document behaves as a parsed object, in whatever order it is read", "[script]") {
  const Json body =
      Json::parse(R"({"b":{"c":[1.0,-0,{"__proto__":[]}]},"10":null,"2":"two","__proto__":{"p":1},
      "":0,"q\"\u0000":1e2,"toJSON":3,"valueOf":4,"\ufffd":5,"big":12345678901234567890})");
  const Document document{.id = "a", .body = body.text(), .attachments = {{.name = "f", .length = 2}}};
  const std::string_view reads[] = {
      "d.b.c",
      "d.b === d.b",
      "Object.is(d.b.c[1], -0)",
      "[d._id, d._rev, d._deleted, d._nothing, d.nothing, d.big]",
      "d._attachments.f.length",
      R"([d[2], d[10], d[''], d['q"\0'], d['\ud800'], d.__proto__, d.p])",
      "[10 in d, 'x' in d, 'toString' in d, d.hasOwnProperty('b'), d[Symbol.iterator]]",
      "[Object.keys(d), Object.entries(d), Object.getOwnPropertyDescriptor(d, 'b')]",
      "(() => { const keys = []; for (const key in d) keys.push(key); return keys })()",
      "[{...d}, JSON.stringify(d), String(d), d instanceof Object, d.constructor === Object]",
      "[...'abcdefghijklmnop'].map(name => d[name])",
      "[d.b = 1, d.added = 2, d._id = 'z', delete d[2]]",
      "(() => { 'use strict'; d.b.c.push(1) })()",
      "(() => { 'use strict'; d.other = 1 })()",
      "Object.defineProperty(d, 'got', {get() { return this === d }, enumerable: true}).got",
      "[Object.isFrozen(d), Object.isFrozen(d.b.c), Object.isFrozen(Object.freeze(d))]",
  };
  const auto comparison = [&](std::string_view first, std::string_view second, std::string_view prepare) {
    return concat(
        "const freeze = o => (o && typeof o == 'object' && Object.values(o).map(freeze), Object.freeze(o));"
        "const attempt = f => { try { return toJSON(f()) } catch (e) { return e.name } };"
        "const look = d => [attempt(() => (",
        first, ")), attempt(() => (", second,
        ")), toJSON(d)].join();"
        "const plain = look(",
        prepare, "(JSON.parse(", to_json(document_json(document).text()).text(),
        ")));"
        "const lazy = look(doc);");
  };
  ScriptPool pool;
  for (const std::string_view first : reads) {
    for (const std::string_view second : reads) {
      CAPTURE(first, second);
      const DesignDocument design = design_with_view(
          concat("doc => {", comparison(first, second, "freeze"), "emit(lazy === plain || [lazy, plain]) }"));
      CHECK(text_of(MapFunction(pool, design, design.views[0]).map(document)) == "true null; ");
      CHECK(verdict_of(comparison(first, second, "") + "if (lazy !== plain) throw [lazy, plain]", document) ==
            "accepted");
    }
  }
}

TEST_CASE("fields are found anywhere in a wide document", "[script]") {
  std::string json = R"({"_id":"a")";
  for (int index = 0; index < 60; ++index) json += concat(",\"f", index, "\":", index);
  CHECK(map_body("emit([doc.f3, doc.f59, doc.f23, doc.f24, doc.none, doc.f0])", json + '}') ==
        "[3,59,23,24,null,0] null; ");
}

TEST_CASE("a map sees the extra members, and a document that it kept", "[script]") {
  ScriptPool pool;
  const DesignDocument design =
      design_with_view("let last; doc => { emit(doc._conflicts, last?.n); last = doc; doc.n = 0 }");
  MapFunction function(pool, design, design.views[0]);
  CHECK(text_of(function.map(document_of(R"({"_id":"a","n":1})"))) == "null null; ");
  CHECK(text_of(function.map(document_of(R"({"_id":"b"})"), R"("_conflicts":["1-x"])")) == R"(["1-x"] 1; )");
}

TEST_CASE("globals last between uses and threads, but belong to one function of one design", "[script]") {
  ScriptPool pool;
  const Json counter = json_object({{"map", "doc => emit(Object.count = (Object.count ?? 0) + 1)"}});
  const Json body = json_object({{"views", json_object({{"a", counter}, {"b", counter}})}});
  const DesignDocument design = design_of(body);
  const auto count = [&](const DesignDocument& of, size_t view) {
    return text_of(MapFunction(pool, of, of.views[view]).map({.id = "a"}));
  };
  std::thread([&] { count(design, 0); }).join();
  CHECK(count(design, 0) == "2 null; ");
  CHECK(count(design, 1) == "1 null; ");
  CHECK(count(design_of(body), 0) == "1 null; ");
}

TEST_CASE("a script that reaches a limit fails the call, even if it catches the failure", "[script]") {
  const Case cases[] = {
      {"for (;;) {}", "timed out"},
      {"for (;;) new Promise(() => { for (;;) {} })", "timed out"},
      {"for (;;) (async () => { for (;;) {} })()", "timed out"},
      {"/(a+)+$/.test('a'.repeat(60) + '!')", "timed out"},
      {"const s = 'x'.repeat(1e6); for (;;) s.toUpperCase()", "timed out"},
      {"emit({toJSON() { for (;;) {} }})", "timed out"},
      {"const all = []; for (;;) all.push({})", "memory"},
      {"'x'.repeat(1e9)", "memory"},
      {"new ArrayBuffer(1e9)", "memory"},
      {"JSON.parse('[' + '{},'.repeat(1e6) + '1]')", "memory"},
      {"for (;;) emit(1, 1)", "memory"},
      {"let tree = ['leaf'.repeat(99)]; for (let i = 0; i < 60; i++) tree = [tree, tree]; emit(tree)",
       "memory"},
  };
  for (const auto& [body, cause] : cases) {
    CAPTURE(body);
    const ScriptLimits limits{.timeout_ms = cause == "memory" ? 60'000U : 20U, .memory_bytes = 8 << 20};
    CHECK_THROWS_WITH(
        map_body(concat("try {", body, "} catch (e) {} emit('survived')"), R"({"_id":"a"})", limits),
        Catch::Contains(std::string(cause)));
  }
}

TEST_CASE("a script is stopped inside a built-in function, however it got there", "[script][signals]") {
  script::allow_preemption();
  const std::string_view body = GENERATE(
      "search()", "new Array(4e9).indexOf(1)", "[].indexOf.call({__proto__: null, length: 2 ** 53}, 1)",
      "new Array(2e5).fill().map((_, n) => n % 2 ? text : twin).sort()",
      "for (;;) { try { text.includes('b'); new Date().getHours() } catch (e) {} }",
      "'\\u0301\\u0316'.repeat(1e6).normalize()", "emit({get key() { search() }})", "emit({toJSON: search})",
      "emit(new Proxy({}, {ownKeys: search}))", "throw {get reason() { search() }}",
      "require('views/lib/slow')");
  CAPTURE(body);
  const std::string source = concat(R"(function (doc) {
    const text = 'a'.repeat(2e6), twin = 'a'.repeat(2e6);
    globalThis.search = () => text.indexOf('a'.repeat(1e6) + 'b');
    if (doc.spins) {)",
                                    body, "} emit('done') }");
  const Json views =
      json_object({{"lib", json_object({{"slow", "search()"}})}, {"v", json_object({{"map", source}})}});
  const DesignDocument design = design_of(json_object({{"views", views}}));
  ScriptPool pool({.timeout_ms = 50});
  const auto map = [&](std::string_view json) {
    return text_of(MapFunction(pool, design, design.views[0]).map(document_of(json)));
  };

  CHECK_THROWS_WITH(map(R"({"_id":"a","spins":true})"), Catch::Contains("timed out"));
  pool.set_limits({});
  CHECK(map(R"({"_id":"a"})") == R"("done" null; )");
}

TEST_CASE("a long id counts for each row that a map emits", "[script]") {
  const std::string document = concat(R"({"_id":")", std::string(60'000, 'x'), "\"}");
  CHECK_THROWS_WITH(map_body("for (let n = 0; n < 2000; n++) emit(n)", document), Catch::Contains("memory"));
}

TEST_CASE("after a limit is reached, and raised, the function works again", "[script]") {
  ScriptPool pool({.memory_bytes = 2 << 20});
  const DesignDocument design = design_with_view("doc => emit(new ArrayBuffer(4e6).byteLength)");
  const auto map = [&] { return text_of(MapFunction(pool, design, design.views[0]).map({.id = "a"})); };
  CHECK(error_of(map) == "os_process_error");
  pool.set_limits({});
  CHECK(map() == "4000000 null; ");
}

TEST_CASE("no memory is kept from one document to the next", "[script]") {
  ScriptPool pool({.memory_bytes = 1 << 20});
  const DesignDocument design = design_with_view(R"(doc => {
    emit([doc._id, doc[doc._id], doc.list], new Date(0));
    if (doc.step == 1) emit({...doc}, doc);
    if (doc.step == 2) { const cycle = {doc}; cycle.self = cycle; }
    if (doc.step == 3) throw Object.assign(new Error(doc._id), {doc});
  })");
  MapFunction function(pool, design, design.views[0]);
  size_t rows = 0;
  for (int index = 0; index < 20'000; ++index) {
    const std::string id = concat(index, std::string(300, 'x'));
    const Json body = json_object({{"step", index % 4}, {id, id}, {"list", std::vector{id}}});
    rows += function.map({.id = id, .body = body.text()}).size();
  }
  CHECK(rows == 20'000);
}

TEST_CASE("a reduce gets keys with ids, then its own results", "[script]") {
  ScriptPool pool;
  const DesignDocument design = design_with_view(
      "doc => {}",
      "(keys, values, again) => values[0] < 0 ? values.x.y : values[0] > 9 ? 'x'.repeat(values[0]) "
      ": [keys, sum(values), again]");
  ReduceFunction function(pool, design, design.views[0]);
  const auto json = JsonView::trusted;
  const ReduceRow rows[] = {{json("[1]"), "a", json("2")}, {json("null"), "b", json("0.5")}};
  CHECK(function.reduce(rows).text() == R"([[[[1],"a"],[null,"b"]],2.5,false])");
  CHECK(function.rereduce(std::vector{json("1"), json("2")}).text() == "[null,3,true]");
  CHECK(function.rereduce(std::vector{json("-1")}).text() == "null");
  CHECK(error_of([&] { function.rereduce(std::vector{json("5000")}); }) == "reduce_overflow_error");
}

TEST_CASE("whatever a validation function throws refuses the write", "[script]") {
  const Case cases[] = {
      {"return false", "accepted"},
      {"throw {forbidden: user.name + doc._id + old}", "forbidden: annanull"},
      {"throw {unauthorized: this._id}", "unauthorized: _design/test"},
      {"throw {forbidden: {field: 'a'}}", R"(forbidden: {"field":"a"})"},
      {"throw Object.assign(new Error('e'), {forbidden: 'f'})", "forbidden: f"},
      {"throw 'text'", "unknown_error: text"},
      {"throw {other: 'text'}", "unknown_error: text"},
      {"throw 1", "unknown_error: 1"},
      {"throw undefined", "unknown_error: null"},
      {"doc.self = doc; throw doc", "unknown_error: a value that cannot be written as JSON"},
      {"throw new RangeError('far')", "RangeError: far"},
      {"require('nothing')", "invalid_require_path: The design document has no module at nothing"},
  };
  for (const auto& [body, verdict] : cases) CHECK(verdict_of(body, {.id = "a"}) == verdict);

  const Document stored = document_of(R"({"_id":"a","_revisions":{"start":2,"ids":["y","x"]}})");
  CHECK(verdict_of("throw {forbidden: [doc._deleted, old._rev, old._revisions.ids]}",
                   {.id = "a", .deleted = true}, &stored) == R"(forbidden: [true,"2-y",["y","x"]])");
}

TEST_CASE("a filter judges by the document and the request, and what it throws is an error", "[script]") {
  ScriptPool pool;
  const DesignDocument design =
      design_of(Json::parse(R"({"filters":{"f":"(doc, req) => doc[req.query.f]"}})"));
  FilterFunction filter(pool, design, "f");
  const Document document = document_of(R"({"_id":"a","yes":"text","no":0})");
  CHECK(filter.passes(document, Json::parse(R"({"query":{"f":"yes"}})")));
  CHECK_FALSE(filter.passes(document, Json::parse(R"({"query":{"f":"no"}})")));
  CHECK(error_of([&] { filter.passes(document, Json::parse("{}")); }) == "TypeError");
  CHECK(error_of([&] { FilterFunction(pool, design, "absent"); }) == "not_found");
}

}  // namespace coppice
