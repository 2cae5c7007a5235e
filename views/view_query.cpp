#include "views/view_query.hpp"

#include "support/error.hpp"
#include "support/json_writer.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

Error query_error(std::string reason) { return {"query_parse_error", std::move(reason)}; }

bool parse_flag(std::string_view text) {
  if (equals_ignoring_case(text, "true")) return true;
  if (equals_ignoring_case(text, "false")) return false;
  throw query_error(concat("Invalid boolean parameter: ", to_json(text).text()));
}

/// A count too large to hold is more than there are of anything.
uint64_t parse_count(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    throw query_error(concat("Invalid value for integer: ", to_json(text).text()));
  }
  const uint64_t count = parse_integer(digits).value_or(UINT64_MAX);
  if (count > 0 && text.starts_with('-')) {
    throw query_error(concat("Invalid value for positive integer: ", to_json(text).text()));
  }
  return count;
}

Freshness parse_update(std::string_view text) {
  if (text == "true") return Freshness::current;
  if (text == "false") return Freshness::stale;
  if (text == "lazy") return Freshness::stale_then_update;
  throw query_error("Invalid value for `update`.");
}

Freshness parse_stale(std::string_view text) {
  if (text == "ok") return Freshness::stale;
  if (text == "update_after") return Freshness::stale_then_update;
  throw query_error("Invalid value for `stale`.");
}

bool takes_json(std::string_view name) {
  return name == "key" || name == "keys" || name == "startkey" || name == "start_key" || name == "endkey" ||
         name == "end_key";
}

bool takes_count(std::string_view name) { return name == "limit" || name == "skip" || name == "group_level"; }

void set_key(ViewQuery& query, std::string_view name, Json value) {
  if (name == "keys") {
    if (!value.view().is_array()) throw query_error("`keys` must be an array of strings.");
    query.keys = std::move(value);
  } else if (name == "key") {
    query.start_key = value;
    query.end_key = std::move(value);
  } else {
    (name.starts_with("start") ? query.start_key : query.end_key) = std::move(value);
  }
}

}  // namespace

void ViewQuery::set(std::string_view name, std::string_view text) {
  if (takes_json(name)) {
    set_key(*this, name, Json::parse(text));
  } else if (name == "startkey_docid" || name == "start_key_doc_id") {
    start_key_doc_id = text;
  } else if (name == "endkey_docid" || name == "end_key_doc_id") {
    end_key_doc_id = text;
  } else if (name == "inclusive_end") {
    inclusive_end = parse_flag(text);
  } else if (name == "partition") {
    partition = text;
  } else if (name == "descending") {
    direction = parse_flag(text) ? Direction::descending : Direction::ascending;
  } else if (name == "skip") {
    skip = parse_count(text);
  } else if (name == "limit") {
    limit = parse_count(text);
  } else if (name == "reduce") {
    reduce = parse_flag(text);
  } else if (name == "group") {
    group = parse_flag(text);
  } else if (name == "group_level") {
    group_level = parse_count(text);
  } else if (name == "include_docs") {
    include_docs = parse_flag(text);
  } else if (name == "conflicts") {
    conflicts = parse_flag(text);
  } else if (name == "attachments") {
    attachments = parse_flag(text);
  } else if (name == "att_encoding_info") {
    // Attachments are stored as they are, so there is no encoding to report.
    parse_flag(text);
  } else if (name == "update_seq") {
    update_seq = parse_flag(text);
  } else if (name == "sorted") {
    sorted = parse_flag(text);
  } else if (name == "stable") {
    // There is one copy of each index, so every answer is stable.
    if (text != "true" && text != "false") throw query_error("Invalid value for `stable`.");
  } else if (name == "update") {
    freshness = parse_update(text);
  } else if (name == "stale") {
    freshness = parse_stale(text);
  }
}

void ViewQuery::set_all(JsonView options) {
  for (const JsonMember& member : options.members()) {
    const std::string_view name = member.raw_name();
    if (takes_json(name)) {
      set_key(*this, name, Json(member.value));
    } else if (takes_count(name) &&
               member.value.text().find_first_not_of("-0123456789") != std::string::npos) {
      const std::string_view text = member.value.text();
      throw query_error(member.value.is_string() ? concat("Invalid value for integer: <<", text, ">>")
                                                 : concat("Invalid value for integer: ", text));
    } else if (takes_count(name) && member.value.integer().value_or(0) < 0) {
      throw query_error(concat("Invalid value for positive integer: ", member.value.text()));
    } else if (!member.value.is_string()) {
      set(name, member.value.text());
    } else {
      set(name, member.value.string());
    }
  }
}

void ViewQuery::check(ViewKind kind) const {
  const bool has_reduce = kind == ViewKind::map_reduce;
  if (reduce == true && !has_reduce) throw query_error("Reduce is invalid for map-only views.");
  if (group == false && group_level > 0) {
    throw query_error("Can't specify group=false and group_level>0 at the same time");
  }
  const bool reduces = reduce.value_or(has_reduce);
  if (reduces && keys.exists() && grouping() != whole_key) {
    throw query_error("Multi-key fetchs for reduce views must use `group=true`");
  }
  if (!keys.view().elements().empty() && (start_key.exists() || end_key.exists())) {
    throw query_error("`keys` is incompatible with `key`, `start_key` and `end_key`");
  }
  if (!reduces && grouping() > 0) throw query_error("Invalid use of grouping on a map view.");
  if (reduces && include_docs) throw query_error("`include_docs` is invalid for reduce");
  if (reduces && conflicts.has_value()) throw query_error("`conflicts` is invalid for reduce views.");
}

void ViewQuery::check_range(Collation collation) const {
  if (!start_key.exists() || !end_key.exists() || start_key.text() == end_key.text()) return;
  std::weak_ordering order = collate(start_key, end_key, collation);
  if (order == 0 && start_key_doc_id && end_key_doc_id) order = *start_key_doc_id <=> *end_key_doc_id;
  const bool ascending = direction == Direction::ascending;
  if (ascending ? order <= 0 : order >= 0) return;
  throw query_error(
      concat("No rows can match your key range, reverse your start_key and end_key or set descending=",
             ascending ? "true" : "false"));
}

void ResultHead::write_members(JsonWriter& writer) const {
  if (total_rows.exists()) writer.field("total_rows", total_rows.view());
  if (offset.exists()) writer.field("offset", offset.view());
  if (update_seq.exists()) writer.field("update_seq", update_seq.view());
}

}  // namespace coppice
