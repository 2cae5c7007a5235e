#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "database/database.hpp"
#include "engine/access/document_access.hpp"
#include "views/script/functions.hpp"

namespace coppice {

/// The `document_access` function of a security object.
struct AccessRule {
  /// `rule_number` is as in DatabaseState::access_rule.
  AccessRule(std::string function_source, uint64_t rule_number);

  std::string source;
  uint64_t number;
  /// The same for the same source, on every server. Never 0.
  uint64_t fingerprint;
  /// What its compiled forms are kept under.
  DesignDocument holder;
};

/// The rule that was in force when `reader` was made, or null. The database's own may be a moment older.
std::shared_ptr<const AccessRule> access_rule_at(const Database& database, const DocumentReader& reader);

std::string user_principal(std::string_view name);
/// `*`, `user:NAME` and each `role:NAME`.
Principals principals_of(const User& user);

/// Runs a rule's function. Make one for a batch, on a thread that may run scripts.
class Labeller {
 public:
  /// The arguments must outlive it.
  Labeller(ScriptPool& scripts, const AccessRule& rule) : scripts_(scripts), rule_(rule) {}

  /// Whom a live revision names. It is left as it was. Throws Error "os_process_error" at a limit.
  Audience audience_of(Document& document);
  /// Labels for all the bodies of a stored document. A revision that takes the function past a limit names
  /// nobody, since there is no writer to refuse, and the index cannot wait for it.
  std::vector<AccessLabel> labels_of(const DocumentReader& reader, std::string_view id,
                                     const DocumentRecord& record);
  /// Loads together the bodies that labels_of will need for these documents, if they are few enough.
  void read_ahead(const DocumentReader& reader, std::span<const std::string_view> ids,
                  std::span<const std::optional<DocumentRecord>> records);

 private:
  Audience stored_audience(Document& document);

  ScriptPool& scripts_;
  const AccessRule& rule_;
  std::optional<AccessFunction> function_;
  /// By their bodies' sequences.
  std::unordered_map<Sequence, Document> loaded_;
};

}  // namespace coppice
