// Takes the place of views/script/ in a build without JavaScript. Design documents are still stored and
// synced.
#include "views/script/functions.hpp"
#include "views/script/preemption.hpp"
#include "views/script/rendering.hpp"

namespace coppice {
namespace {

[[noreturn]] void refuse() { throw Error("no_javascript", "This build of Coppice cannot run JavaScript."); }

}  // namespace

void script::allow_preemption() {}

class script::Shelf {};
void script::SandboxReturn::operator()(Sandbox* /*sandbox*/) const {}

ScriptPool::ScriptPool(ScriptLimits /*limits*/) {}
ScriptPool::~ScriptPool() = default;
ScriptLimits ScriptPool::limits() const { return {}; }
void ScriptPool::set_limits(ScriptLimits /*limits*/) {}
void ScriptPool::check(const DesignDocument& /*design*/) {}

MapFunction::MapFunction(ScriptPool&, const DesignDocument&, const ViewDefinition&) { refuse(); }
std::span<const EmittedRow> MapFunction::map(const Document&, std::string_view) { refuse(); }

ReduceFunction::ReduceFunction(ScriptPool&, const DesignDocument&, const ViewDefinition&) { refuse(); }
Json ReduceFunction::reduce(std::span<const ReduceRow>) { refuse(); }
Json ReduceFunction::rereduce(std::span<const JsonView>) { refuse(); }

FilterFunction::FilterFunction(ScriptPool&, const DesignDocument&, std::string_view) { refuse(); }
bool FilterFunction::passes(const Document&, JsonView, const DocumentFormat&) { refuse(); }

AccessFunction::AccessFunction(ScriptPool&, const DesignDocument&, std::string_view) { refuse(); }
void AccessFunction::run(const Document&, std::vector<std::string>&, std::vector<std::string>&) { refuse(); }

UpdateOutcome run_update(ScriptPool&, const DesignDocument&, std::string_view, JsonView, JsonView) {
  refuse();
}
Json run_show(ScriptPool&, const DesignDocument&, std::string_view, JsonView, JsonView, TextSink) {
  refuse();
}
Json run_list(ScriptPool&, const DesignDocument&, std::string_view, JsonView, JsonView, NextRow, TextSink) {
  refuse();
}

// As in PouchDB, validation is left to the peers. Refusing would stop every write once a server's design
// document had arrived.
ValidateFunction::ValidateFunction(ScriptPool&, const DesignDocument&) {}
std::optional<Error> ValidateFunction::refusal(const Document&, const Document*, JsonView, JsonView) {
  return std::nullopt;
}

}  // namespace coppice
