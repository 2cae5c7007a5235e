#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/document_json.hpp"
#include "support/error.hpp"
#include "views/design_document.hpp"
#include "views/script/script_pool.hpp"

// The functions that run once for each of many documents. Making one borrows its compiled form, which costs
// a lock, or half a millisecond the first time: make one for a batch, and do not keep it while idle. Each is
// for one thread at a time; to use more cores, make more. A script pays only for the fields that it reads.
//
// Constructors throw Error "compilation_error" or "unknown_query_language", and calls "os_process_error"
// when a limit is reached (see script_pool.hpp). After that, every call on the same object throws.
namespace coppice {

struct EmittedRow {
  JsonView key;
  JsonView value;
};

class MapFunction {
 public:
  MapFunction(ScriptPool& pool, const DesignDocument& design, const ViewDefinition& view);

  /// The rows in the order emitted, valid until the next call. None if the function throws.
  /// `extra_members` is as in DocumentFormat: for `_conflicts` and `_local_seq`.
  std::span<const EmittedRow> map(const Document& document, std::string_view extra_members = {});
  /// What the function threw in the last call, if anything.
  const std::optional<std::string>& fault() const { return fault_; }

 private:
  script::Lease sandbox_;
  std::vector<size_t> ends_;
  std::vector<EmittedRow> rows_;
  std::optional<std::string> fault_;
};

struct ReduceRow {
  JsonView key;
  std::string_view id;
  JsonView value;
};

/// A view's JavaScript reduce. One that throws gives null, as in CouchDB. Both calls throw Error
/// "reduce_overflow_error" if the result is large and more than half the size of the input.
class ReduceFunction {
 public:
  ReduceFunction(ScriptPool& pool, const DesignDocument& design, const ViewDefinition& view);

  Json reduce(std::span<const ReduceRow> rows);
  Json rereduce(std::span<const JsonView> reductions);

 private:
  script::Lease sandbox_;
};

/// One of `filters`. To filter by a view, see whether its MapFunction gives any row.
class FilterFunction {
 public:
  /// Also throws Error "not_found".
  FilterFunction(ScriptPool& pool, const DesignDocument& design, std::string_view name);

  /// `request` is CouchDB's request object, with `query` and `userCtx`. What the function throws is thrown as
  /// an Error.
  bool passes(const Document& document, JsonView request, const DocumentFormat& format = {});

 private:
  script::Lease sandbox_;
};

/// A security object's `document_access`. `holder` only names it, in errors and in the pool.
class AccessFunction {
 public:
  AccessFunction(ScriptPool& pool, const DesignDocument& holder, std::string_view source);

  /// Sets the lists to the strings that it gave to `read` and `write`, alone or in arrays. None if it throws.
  void run(const Document& document, std::vector<std::string>& readers, std::vector<std::string>& writers);

 private:
  script::Lease sandbox_;
};

/// `validate_doc_update`, which the design document must have.
class ValidateFunction {
 public:
  ValidateFunction(ScriptPool& pool, const DesignDocument& design);

  /// Why the write is refused: "forbidden", "unauthorized", or whatever else the function threw. Reaching a
  /// limit is thrown instead, because a replicator must try again rather than pass over the document.
  /// Both documents show their `revs` as `_revisions`. `stored` may be null.
  std::optional<Error> refusal(const Document& proposed, const Document* stored, JsonView user_context,
                               JsonView security);

 private:
  script::Lease sandbox_;
};

}  // namespace coppice
