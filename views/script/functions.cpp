#include "views/script/functions.hpp"

#include "support/text.hpp"
#include "views/script/sandbox.hpp"

namespace coppice {

using script::checked;
using script::Fault;
using script::LazyObject;
using script::Mutability;
using script::Role;
using script::Runtime;
using script::Sandbox;
using script::Value;

namespace {

// As in CouchDB: a reduction this small is never refused.
constexpr size_t small_reduction_bytes = 4096;
// The brackets, quotes and commas around a row, which CouchDB counts as input.
constexpr size_t reduce_row_punctuation = 9;

Value new_array(Runtime& runtime) { return {runtime.context(), JS_NewArray(runtime.context())}; }

Json run_reduce(Sandbox& sandbox, size_t input_size, FunctionRef<Value()> call) {
  Json result;
  if (const auto fault = sandbox.attempt([&] { result = to_json(sandbox.runtime(), call().get()); })) {
    sandbox.log_fault(*fault, "some rows");
    return Json::trusted("null");
  }
  const size_t size = result.text().size();
  if (sandbox.runtime().limits().reduce_limit && size > small_reduction_bytes && size * 2 > input_size) {
    throw Error(
        "reduce_overflow_error",
        concat("Reduce output must shrink more rapidly: input size: ", input_size, " output size: ", size));
  }
  return result;
}

Error refusal_for(const Fault& fault) {
  for (const char* const name : {"forbidden", "unauthorized"}) {
    if (fault.value[name].exists()) return {name, script::text_of(fault.value[name])};
  }
  if (fault.name.empty() && fault.value.view().is_object() && fault.value.view().size() == 1) {
    return {"unknown_error", script::text_of(fault.value.view().members().begin()->value)};
  }
  return fault.to_error("unknown_error");
}

DocumentFormat with_history(const Document* document) {
  return {.revisions = document != nullptr && !document->revs.empty()};
}

}  // namespace

MapFunction::MapFunction(ScriptPool& pool, const DesignDocument& design, const ViewDefinition& view)
    : sandbox_(pool.borrow(design, Role::map, view.name, view.map)) {}

std::span<const EmittedRow> MapFunction::map(const Document& document, std::string_view extra_members) {
  Sandbox& sandbox = *sandbox_;
  sandbox.output.clear();
  ends_.clear();
  rows_.clear();
  fault_.reset();
  const auto fault = sandbox.attempt([&] {
    const LazyObject argument(sandbox.runtime(), &document, {.extra_members = extra_members},
                              Mutability::frozen);
    sandbox.call({argument.get()});
    // By index, because a toJSON method may emit. Cleared before `argument` asks whether it is still held.
    for (size_t index = 0; index < sandbox.emitted().size(); ++index) {
      append_json(sandbox.runtime(), sandbox.emitted()[index].get(), sandbox.output);
      ends_.push_back(sandbox.output.size());
    }
    // An index stores the id with every row.
    const uint64_t id_bytes = ends_.size() / 2 * document.id.size();
    if (id_bytes > sandbox.runtime().limits().memory_bytes) sandbox.runtime().check_limits(id_bytes);
    sandbox.emitted().clear();
  });
  if (fault) {
    sandbox.log_fault(*fault, concat("document ", document.id));
    fault_ = fault->describe();
    return {};
  }

  size_t start = 0;
  const auto cut = [&](size_t end) {
    const std::string_view text = std::string_view(sandbox.output).substr(start, end - start);
    start = end;
    return JsonView::trusted(text);
  };
  for (size_t index = 0; index < ends_.size(); index += 2)
    rows_.push_back({cut(ends_[index]), cut(ends_[index + 1])});
  return rows_;
}

ReduceFunction::ReduceFunction(ScriptPool& pool, const DesignDocument& design, const ViewDefinition& view)
    : sandbox_(pool.borrow(design, Role::reduce, view.name, view.reduce)) {}

Json ReduceFunction::reduce(std::span<const ReduceRow> rows) {
  size_t input_size = 0;
  for (const ReduceRow& row : rows) {
    input_size += row.key.text().size() + row.id.size() + row.value.text().size() + reduce_row_punctuation;
  }
  return run_reduce(*sandbox_, input_size, [&] {
    Runtime& runtime = sandbox_->runtime();
    const Value keys = new_array(runtime);
    const Value values = new_array(runtime);
    uint32_t index = 0;
    for (const ReduceRow& row : rows) {
      Value key_and_id = new_array(runtime);
      key_and_id.set_element(0, from_json(runtime, row.key));
      key_and_id.set_element(1, Value::string(runtime.context(), row.id));
      keys.set_element(index, std::move(key_and_id));
      values.set_element(index++, from_json(runtime, row.value));
    }
    return sandbox_->call({keys.get(), values.get(), JS_FALSE});
  });
}

Json ReduceFunction::rereduce(std::span<const JsonView> reductions) {
  size_t input_size = 0;
  for (const JsonView reduction : reductions) input_size += reduction.text().size() + 1;
  return run_reduce(*sandbox_, input_size, [&] {
    Runtime& runtime = sandbox_->runtime();
    const Value values = new_array(runtime);
    uint32_t index = 0;
    for (const JsonView reduction : reductions) values.set_element(index++, from_json(runtime, reduction));
    return sandbox_->call({JS_NULL, values.get(), JS_TRUE});
  });
}

FilterFunction::FilterFunction(ScriptPool& pool, const DesignDocument& design, std::string_view name)
    : sandbox_(pool.borrow(design, Role::filter, name, design.function(FunctionGroup::filters, name))) {}

bool FilterFunction::passes(const Document& document, JsonView request, const DocumentFormat& format) {
  Runtime& runtime = sandbox_->runtime();
  bool passed = false;
  const auto fault = sandbox_->attempt([&] {
    const LazyObject document_argument(runtime, &document, format, Mutability::writable);
    const LazyObject request_argument(runtime, request);
    const Value result = sandbox_->call({document_argument.get(), request_argument.get()});
    passed = checked(JS_ToBool(runtime.context(), result.get()));
  });
  if (fault) throw fault->to_error("unnamed_error");
  return passed;
}

AccessFunction::AccessFunction(ScriptPool& pool, const DesignDocument& holder, std::string_view source)
    : sandbox_(pool.borrow(holder, Role::access, "", source)) {}

void AccessFunction::run(const Document& document, std::vector<std::string>& readers,
                         std::vector<std::string>& writers) {
  Sandbox& sandbox = *sandbox_;
  const auto fault = sandbox.attempt([&] {
    const LazyObject argument(sandbox.runtime(), &document, {}, Mutability::frozen);
    sandbox.call({argument.get()});
    sandbox.output.clear();
    for (size_t index = 0; index < sandbox.emitted().size(); index += 2) {
      const size_t start = sandbox.output.size();
      append_json(sandbox.runtime(), sandbox.emitted()[index].get(), sandbox.output);
      const JsonView given = JsonView::trusted(std::string_view(sandbox.output).substr(start));
      const bool may_write = JS_ToBool(sandbox.runtime().context(), sandbox.emitted()[index + 1].get()) > 0;
      std::vector<std::string>& names = may_write ? writers : readers;
      if (given.is_string()) names.push_back(given.string());
      for (const JsonView name : given.elements()) {
        if (name.is_string()) names.push_back(name.string());
      }
    }
    sandbox.emitted().clear();
  });
  if (!fault) return;
  sandbox.log_fault(*fault, concat("document ", document.id));
  readers.clear();
  writers.clear();
}

ValidateFunction::ValidateFunction(ScriptPool& pool, const DesignDocument& design)
    : sandbox_(pool.borrow(design, Role::validate, "", design.validate_doc_update)) {}

std::optional<Error> ValidateFunction::refusal(const Document& proposed, const Document* stored,
                                               JsonView user_context, JsonView security) {
  Runtime& runtime = sandbox_->runtime();
  const auto fault = sandbox_->attempt([&] {
    const LazyObject new_document(runtime, &proposed, with_history(&proposed), Mutability::writable);
    const LazyObject old_document(runtime, stored, with_history(stored), Mutability::writable);
    const LazyObject user(runtime, user_context);
    const LazyObject security_object(runtime, security);
    sandbox_->call({new_document.get(), old_document.get(), user.get(), security_object.get()});
  });
  if (!fault) return std::nullopt;
  return refusal_for(*fault);
}

}  // namespace coppice
