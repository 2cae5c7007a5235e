#include "views/mango/plan.hpp"

// CouchDB shows its own internals here, oddities included, and tools read them.
namespace coppice::mango {
namespace {

constexpr std::string_view highest_key = "<MAX>";

Json lowest_value(const FieldRange& range) {
  return Json(range.prefix.exists() ? range.prefix : range.low.value);
}

Json highest_value(const FieldRange& range) {
  return range.prefix.exists() ? to_json(range.prefix.string() + "\xEF\xBF\xBF") : Json(range.high.value);
}

std::vector<JsonView> leading(const std::vector<Json>& values) {
  std::vector<JsonView> present;
  for (const Json& value : values) {
    if (!value.exists()) break;
    present.push_back(value);
  }
  return present;
}

JsonView fields_of(const FindQuery& query) {
  return query.fields.exists() ? query.fields.view() : JsonView::trusted(R"("all_fields")");
}

}  // namespace

void Plan::write_options(JsonWriter& writer) const {
  const std::string r = concat(query_.r);
  writer.begin_object().field("use_index", query_.use_index);
  writer.field("bookmark", query_.bookmark ? query_.bookmark->text() : "nil");
  writer.field("limit", query_.limit)
      .field("skip", query_.skip)
      .field("sort", query_.sort.as_object().view());
  writer.field("fields", fields_of(query_)).field("partition", query_.partition.value_or(""));
  writer.field("r", std::vector<int>(r.begin(), r.end())).field("conflicts", query_.conflicts);
  writer.field("stale", JsonView::trusted(query_.stale ? R"("ok")" : "false"))
      .field("update", query_.update)
      .field("stable", query_.stable);
  writer.field("execution_stats", query_.execution_stats).end_object();
}

void Plan::write_range(JsonWriter& writer) const {
  std::vector<Json> lows;
  std::vector<Json> highs;
  for (const FieldRange& range : ranges_) {
    lows.push_back(lowest_value(range));
    highs.push_back(highest_value(range));
  }
  const Json highest = to_json(highest_key);
  Json start;
  Json end;
  if (!is_empty() && index_ == nullptr) {
    start = lows.front();
    end = highs.front().exists() ? highs.front() : highest;
  } else if (!is_empty()) {
    std::vector<JsonView> end_values = leading(highs);
    end_values.push_back(highest);
    start = to_json(leading(lows));
    end = to_json(end_values);
  }
  const bool descending = query_.sort.direction == Direction::descending;
  writer.field("start_key", (descending ? end : start).view())
      .field("end_key", (descending ? start : end).view());
  writer.field("direction", descending ? "rev" : "fwd");
}

Json Plan::explain(std::string_view database_name) const {
  const JsonView undefined = JsonView::trusted(R"("undefined")");
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("dbname", database_name);
  if (index_ != nullptr) {
    writer.field("index", *index_).field("partitioned", index_->partitioned);
  } else {
    writer.field("index", all_docs_index_json()).field("partitioned", undefined);
  }
  writer.field("selector", query_.selector.root());
  write_options(writer.key("opts"));
  writer.field("limit", query_.limit).field("skip", query_.skip).field("fields", fields_of(query_));

  writer.key("mrargs")
      .begin_object()
      .field("include_docs", true)
      .field("view_type", "map")
      .field("reduce", false);
  writer.field("partition", (query_.partition ? to_json(*query_.partition) : Json()).view());
  write_range(writer);
  writer.field("stable", query_.stable || query_.stale).field("update", query_.update && !query_.stale);
  writer.field("conflicts", query_.conflicts ? JsonView::trusted("true") : undefined);
  writer.end_object().end_object();
  return Json::trusted(std::move(text));
}

}  // namespace coppice::mango
