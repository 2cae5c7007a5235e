#include "views/script/rendering.hpp"

#include "support/json_writer.hpp"
#include "views/script/sandbox.hpp"

namespace coppice {

using script::LazyObject;
using script::Role;
using script::Sandbox;
using script::Value;

namespace {

/// Connects `send` and `getRow` for as long as it lives.
class Connection {
 public:
  Connection(Sandbox& sandbox, const TextSink* sink, const NextRow* rows) : sandbox_(sandbox) {
    sandbox.sink = sink;
    sandbox.rows = rows;
  }
  ~Connection() {
    sandbox_.sink = nullptr;
    sandbox_.rows = nullptr;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

 private:
  Sandbox& sandbox_;
};

/// Calls the function with `subject`, which is a document, a list's head or nothing, and the request.
/// `instead`, if given, replaces whatever the function throws.
Json render(Sandbox& sandbox, JsonView subject, JsonView request, const std::optional<Error>& instead = {}) {
  Json result;
  const auto fault = sandbox.attempt([&] {
    const LazyObject subject_argument(sandbox.runtime(), subject);
    const LazyObject request_argument(sandbox.runtime(), request);
    const Value returned = sandbox.call({subject_argument.get(), request_argument.get()});
    result = to_json(sandbox.runtime(), returned.get());
  });
  if (!fault) return result;
  if (instead) throw Error(*instead);
  throw fault->named_error().value_or(
      Error("render_error", concat("function raised error: ", fault->describe())));
}

}  // namespace

UpdateOutcome run_update(ScriptPool& pool, const DesignDocument& design, std::string_view name,
                         JsonView document, JsonView request) {
  const script::Lease sandbox =
      pool.borrow(design, Role::update, name, design.function(FunctionGroup::updates, name));
  const Json result = render(*sandbox, document, request);
  std::vector<JsonView> pair;
  for (const JsonView item : result.view().elements()) pair.push_back(item);
  pair.resize(2);

  if (!pair[1].is_string() && !pair[1].is_object()) {
    throw Error("render_error", "undefined response from update function");
  }
  if (!pair[0].is_null() && !pair[0].is_object()) {
    throw Error("render_error", "an update function must return a document or null first");
  }
  return {.document = pair[0].is_object() ? Json(pair[0]) : Json(),
          .response = pair[1].is_string() ? json_object({{"body", pair[1]}}) : Json(pair[1])};
}

Json run_show(ScriptPool& pool, const DesignDocument& design, std::string_view name, JsonView document,
              JsonView request, TextSink sink) {
  const script::Lease sandbox =
      pool.borrow(design, Role::show, name, design.function(FunctionGroup::shows, name));
  const Connection connection(*sandbox, &sink, nullptr);
  // A show that is not ready for a missing document is taken to have failed for that reason.
  const bool is_missing = !document.exists() && request["id"].is_string();
  return render(*sandbox, document, request,
                is_missing ? std::optional(not_found("document not found")) : std::nullopt);
}

Json run_list(ScriptPool& pool, const DesignDocument& design, std::string_view name, JsonView head,
              JsonView request, NextRow rows, TextSink sink) {
  const script::Lease sandbox =
      pool.borrow(design, Role::list, name, design.function(FunctionGroup::lists, name));
  const Connection connection(*sandbox, &sink, &rows);
  return render(*sandbox, head, request);
}

}  // namespace coppice
