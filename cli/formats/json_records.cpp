#include "cli/formats/json_records.hpp"

#include <algorithm>

#include "cli/terminal.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

Record parse_record(const JsonSplitter::Piece& piece) {
  Record record{.line = piece.line};
  if (piece.text.empty()) {
    record.problem =
        concat("The record is longer than ", size_text(max_record_bytes), ". A bundle has no limit.");
    return record;
  }
  try {
    record.json = Json::parse(piece.text);
  } catch (const Error& error) {
    // CouchDB's reason speaks of UTF-8 whatever the cause, and the detail after it names that.
    const std::string_view detail = std::string_view(error.what()).substr(error.reason().size());
    record.problem = !is_utf8(piece.text) ? std::string(not_utf8_problem)
                     : detail.empty()     ? error.reason()
                                          : concat("Not valid JSON", detail);
  }
  return record;
}

/// False for a row that stands for no document.
bool take_document_from_row(Record& record) {
  const Json row = std::move(record.json);
  const JsonView document = row["doc"];
  if (document.is_null() || row["error"].string() == "not_found") return false;
  record.json = Json(document);
  if (!document.exists()) record.problem = "The row has no `doc`. Make the dump with include_docs=true.";
  return true;
}

}  // namespace

void read_json_records(Input& input, JsonLayout layout, RecordVisitor visit) {
  JsonSplitter splitter(layout, [&](const JsonSplitter::Piece& piece) {
    if (!piece.is_record) {
      if (!is_envelope_member(piece.member))
        visit({.line = piece.line,
               .problem = concat("The dump has `", piece.member, "` outside its records.")});
      return;
    }
    Record record = parse_record(piece);
    const bool is_row = record.json.exists() && !piece.member.empty() && piece.member != "docs";
    if (!is_row || take_document_from_row(record)) visit(std::move(record));
  });
  input.read([&](std::string_view chunk) { splitter.feed(chunk); });
  if (splitter.finish()) return;
  visit({.line = splitter.line(),
         .problem =
             "The file is cut short, or a bracket or quote here is not closed. Nothing after it was read."});
}

}  // namespace coppice::cli
