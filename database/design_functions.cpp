#include "database/design_functions.hpp"

#include "database/folder.hpp"
#include "support/json_writer.hpp"
#include "views/script/rendering.hpp"

namespace coppice {
namespace {

// Room for a list of millions of rows, but not for a loop that sends until the disk is full.
constexpr uint64_t max_rendered_bytes = uint64_t{1} << 30;

Rendering render(const Database& database, FunctionRef<Json(TextSink)> run) {
  ContentWriter body(database.folder().engine().spool_folder());
  Json response = run([&](std::string_view text) {
    if (body.size() + text.size() > max_rendered_bytes) {
      throw Error("render_error", concat("The function sent more than ", max_rendered_bytes, " bytes."));
    }
    body.append(text);
  });
  return {.response = std::move(response), .body = body.finish()};
}

}  // namespace

Json read_for_function(const Database& database, std::string_view id, ReadOptions options) {
  options.revs = !is_local_id(id);
  try {
    const ReadResult found = database.get(id, {}, options);
    return document_json(found.document, found.format(options));
  } catch (const Error& error) {
    if (error.name() != "not_found") throw;
    return {};
  }
}

Rendering render_show(const Database& database, const DesignDocument& design, std::string_view name,
                      JsonView document, JsonView request) {
  return render(database, [&](TextSink sink) {
    return run_show(database.folder().scripts(), design, name, document, request, sink);
  });
}

Rendering render_list(const Database& database, const DesignDocument& design, std::string_view name,
                      RowCursor& rows, JsonView request) {
  std::string head;
  JsonWriter writer(head);
  rows.head().write_members(writer.begin_object());
  writer.end_object();

  std::string row;
  const auto next_row = [&] {
    if (!rows.has_next()) return JsonView();
    Payload text;
    rows.append_next(text);
    row = text.read_all();
    return JsonView::trusted(row);
  };
  return render(database, [&](TextSink sink) {
    return run_list(database.folder().scripts(), design, name, JsonView::trusted(head), request, next_row,
                    sink);
  });
}

ProposedUpdate propose_update(const Database& database, const DesignDocument& design, std::string_view name,
                              JsonView document, JsonView request) {
  UpdateOutcome outcome = run_update(database.folder().scripts(), design, name, document, request);
  ProposedUpdate update{.response = std::move(outcome.response)};
  if (!outcome.document.exists()) return update;

  update.document = parse_document(outcome.document);
  check_document_id(update.document->id);
  // The function hands back the history that it was given, and an edit names only its parent.
  if (update.document->revs.size() > 1) update.document->revs.resize(1);
  return update;
}

}  // namespace coppice
