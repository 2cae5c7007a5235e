#pragma once

#include "cli/formats/input.hpp"
#include "cli/formats/json_splitter.hpp"
#include "cli/formats/record.hpp"

namespace coppice::cli {

/// Visits the documents of a JSON file. A listing's rows give their `doc`.
void read_json_records(Input& input, JsonLayout layout, RecordVisitor visit);

}  // namespace coppice::cli
