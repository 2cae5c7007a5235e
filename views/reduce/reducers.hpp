#pragma once

#include <memory>
#include <string_view>

#include "views/index/index_definition.hpp"

namespace coppice {

class ScriptPool;
struct DesignDocument;
struct ViewDefinition;

/// The Error that a Reducer throws for a group whose reduction does not shrink.
inline constexpr std::string_view reduce_overflow_error = "reduce_overflow_error";

/// For a view that has a reduce function, built in or not. The arguments must outlive it.
std::unique_ptr<Reducer> make_reducer(ScriptPool& scripts, const DesignDocument& design,
                                      const ViewDefinition& view);

/// `name` must pass is_builtin_reduce.
std::unique_ptr<Reducer> make_builtin_reducer(std::string_view name);

std::unique_ptr<Reducer> make_sum_reducer();
std::unique_ptr<Reducer> make_stats_reducer();
std::unique_ptr<Reducer> make_distinct_reducer();

}  // namespace coppice
