// The first line is the body of a `_find`, and each of the others a document to try it on.
#include "engine/document_json.hpp"
#include "http/status.hpp"
#include "support/json_writer.hpp"
#include "support/text.hpp"
#include "tests/fuzz/target.hpp"
#include "views/collation.hpp"
#include "views/mango/find_query.hpp"
#include "views/mango/outline.hpp"
#include "views/mango/plan.hpp"

namespace coppice::fuzz {
namespace {

std::vector<mango::JsonIndex> make_indexes() {
  const DesignDocument design = DesignDocument::parse({.id = "_design/i",
                                                       .body = Json::parse(R"({"language":"query","views":{
      "a":{"map":{"fields":{"a":"asc"}}}, "bc":{"map":{"fields":{"b":"asc","c.d":"asc"}}}}})")
                                                                   .text()});
  std::vector<mango::JsonIndex> indexes;
  for (const ViewDefinition& view : design.views)
    indexes.push_back(mango::JsonIndex::parse(design, view, false).value());
  return indexes;
}

bool is_within(const KeyRange& range, const std::string& position) {
  return range.begin <= position && position < range.end;
}

/// An index or an outline that missed a match would change an answer.
void check_match_is_found(const mango::FindQuery& query, const mango::Plan& plan, const Document& document) {
  bool is_outlined = false;
  for (const mango::Outline& outline : mango::outlines_of(query.selector.root())) {
    const auto position = mango::position_in_outline(outline.columns, JsonView::trusted(document.body));
    is_outlined |= position && is_within(outline.positions, *position);
  }
  require(is_outlined, "a live query's outline holds every match");

  std::string key;
  if (!plan.index() || query.bookmark || plan.is_empty() || !plan.index()->make_key(document, "", key))
    return;
  require(
      plan.may_match(JsonView::trusted(key)) && is_within(plan.positions(), sort_key(JsonView::trusted(key))),
      "an index's range holds every match");
}

void check_collation(JsonView one, JsonView other) {
  const std::weak_ordering by_key = sort_key(one) <=> sort_key(other);
  require(collate(one, other) == by_key, "sort keys order as values do");
}

void try_query(std::span<const std::string_view> lines) {
  static const std::vector<mango::JsonIndex> indexes = make_indexes();
  const Json body = Json::parse(lines.front());
  const mango::FindQuery query = mango::FindQuery::parse(body);
  const mango::Plan plan(query, indexes, false);
  require(Json::try_parse(plan.explain("db").text()).has_value() || body.text().size() > max_json_depth / 2,
          "an explanation is JSON");
  for (const std::string_view line : lines.subspan(1)) {
    const Json json = Json::parse(line);
    const Document document = parse_document(json);
    check_collation(json["a"], json["b"]);
    std::string part;
    query.projection.append(part, json);
    require(Json::parse(part).text() == part, "a projection is in normal form");
    if (query.selector.matches(document)) check_match_is_found(query, plan, document);
  }
}

void run(std::string_view input) try { try_query(split(input, '\n')); } catch (const Error& error) {
  require(http::status_for(error) == http::Status::bad_request,
          concat("a bad query is a 400: ", error.name()));
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (
      const std::string_view body :
      {R"({"selector":{"a":{"$gt":1,"$lte":"z"}},"fields":["a","c.d","b.0"],"sort":[{"a":"desc"}],"limit":2})",
       R"({"selector":{"b":"é","c":{"d":{"$gte":null}}},"use_index":["i","bc"],"skip":1,"conflicts":true})",
       R"({"selector":{"$or":[{"a":{"$in":[2,"ab"]}},{"$not":{"b":{"$exists":true}}}],"_id":{"$lt":"y"}}})",
       R"({"selector":{"b":{"$elemMatch":{"$mod":[2,1]},"$size":2,"$all":[1],"$allMatch":{"$type":"number"}}}})",
       R"({"selector":{"a":{"$beginsWith":"a","$regex":"^(a|b)+$"},"$nor":[{"c":{"$keyMapMatch":{"$eq":"e"}}}]}})",
       R"({"selector":{"$and":[{"a":{"$ne":1}},{"a\\.b":{"$nin":[[]]}}]},"bookmark":"YjE6eA"})"}) {
    inputs.push_back(concat(body, "\n", R"({"_id":"x","a":2,"b":"e\u0301","c":{"d":0.5}})", "\n",
                            R"({"_id":"y","a":"ab","b":[1,3]})"));
  }
  return inputs;
}

}  // namespace

Target selectors_target() {
  return {
      "selectors", run, seeds,
      json_words_and(
          R"("$eq": "$ne": "$lt": "$lte": "$gt": "$gte": "$in": "$nin": "$exists": "$type": "$size": "$mod": )"
          R"("$regex": "$beginsWith": "$all": "$elemMatch": "$allMatch": "$keyMapMatch": "$and": "$or": )"
          R"("$nor": "$not": "a": "b": "c.d": "sort": "fields": (*UTF8) \uffff)")};
}

}  // namespace coppice::fuzz
