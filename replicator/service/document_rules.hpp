#pragma once

#include <memory>

#include "database/system_rules.hpp"
#include "support/json.hpp"

namespace coppice::replication {

/// For `_replicator` databases: only server admins write, an edit must describe a replication, and members
/// read no credentials.
std::shared_ptr<const SystemRules> make_document_rules();

/// Whether a document's `_replication_state` says that it has run its course.
bool is_finished_document(JsonView body);

/// `body` with the members of `changes` in place of its own. A null one is removed.
std::string with_members(JsonView body, JsonView changes);

}  // namespace coppice::replication
