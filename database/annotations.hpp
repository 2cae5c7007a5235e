#pragma once

#include <span>
#include <string>

#include "database/read_options.hpp"
#include "engine/document_reader.hpp"

// The `_` members that reads add to a winner, in the form of DocumentFormat::extra_members.
namespace coppice {

/// `_conflicts`, or nothing if there are none. The first of `leaves` is the document itself.
std::string conflict_annotation(std::span<const Revision> leaves);

/// All that `options` ask for.
std::string winner_annotations(const DocumentRecord& record, const ReadOptions& options);

}  // namespace coppice
