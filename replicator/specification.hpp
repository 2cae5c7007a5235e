#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "database/user.hpp"
#include "replicator/protocol/handshake.hpp"

namespace coppice {
class Folder;
}

namespace coppice::replication {

/// A database in a data folder, which must stay open until the replication has finished.
struct LocalAddress {
  Folder* folder = nullptr;
  std::string name;
  User user = User::admin();
};

struct Login {
  std::string name;
  std::string password;
};

/// A database on a server.
struct RemoteAddress {
  /// Takes a login out of the URL. Throws Error "bad_request", which does not repeat the text, for anything
  /// but an http or https URL with a path.
  static RemoteAddress parse(std::string_view url);

  /// Throws Error "bad_request" for what HTTP does not allow in a header. `Authorization: Basic` becomes the
  /// login.
  void add_header(std::string_view name, std::string_view value);

  /// With no login and no final slash, so it may be shown.
  std::string url;
  std::optional<Login> login;
  /// Whole lines, without their ends. Like the login, they go to this URL's host alone.
  std::vector<std::string> headers;
  /// As libcurl takes it. If empty, the environment's `http_proxy` and the like apply.
  std::string proxy;
  /// PEM certificates to trust in place of the system's.
  std::string trusted_roots;
  /// "sha256//" and the base64 of a public key's hash, which the server must have. Several are joined by ";".
  std::string pinned_keys;
  /// Whether to use the streamed form if the server has it.
  bool may_stream = true;
};

class BundleDraft;

/// A bundle file. A replication with one keeps no checkpoints, and so writes nothing to its source.
struct BundleAddress {
  std::string path;
  /// A target needs one, which the caller commits once the replication has finished.
  std::shared_ptr<BundleDraft> draft;
};

using Address = std::variant<LocalAddress, RemoteAddress, BundleAddress>;

/// Lets a server admin store, in a Coppice database, what its validation functions would refuse.
Address for_restoring(Address address);

/// A URL or a name, with no credentials.
std::string describe(const Address& address);

/// Which revisions to copy, under CouchDB's names. At most one of the first three is set.
struct Selection {
  /// Reads those members of a request. Throws Error "bad_request", or what Selector's constructor throws.
  static Selection from_json(JsonView request);
  void write_json(JsonWriter& writer) const;

  bool is_filtered() const { return doc_ids.exists() || selector.exists() || !filter.empty(); }
  /// The design document's id and the function's name, unless `filter` is empty or a built-in one.
  std::optional<std::pair<std::string, std::string>> filter_function() const;

  /// An array of strings.
  Json doc_ids;
  Json selector;
  /// "design/function", "_design", or "_view" with `view` among the parameters.
  std::string filter;
  Json query_params;
  bool winning_revs_only = false;

  bool operator==(const Selection&) const = default;
};

/// An optional member of a request. Throws Error "bad_request" if it is there and no boolean.
bool boolean_member(JsonView request, std::string_view name, bool otherwise = false);

/// A value as it goes into a query: a string's characters, or else its JSON.
std::string parameter_text(JsonView value);

/// The code of the selection's filter function. Throws Error "not_found" if `design` lacks it.
std::string filter_code(const Selection& selection, JsonView design);

/// What a replication does about the documents of a local side. See custody/peer_record.hpp.
enum class Custody {
  none,
  /// It records which of them the peer holds, so that they can be evicted.
  record,
  /// It also purges those that a source withdraws from the user.
  purge_withdrawn,
};

struct Specification {
  Address source;
  Address target;
  /// Also copy from the target to the source.
  bool both_ways = false;
  Persistence persistence = Persistence::once;
  Selection selection;

  /// Create the target if it is missing. With `both_ways`, whichever one is missing.
  bool create = false;
  /// The query of the request that creates it, such as `{"partitioned": true}`.
  Json create_params;
  bool use_checkpoints = true;
  /// A sequence of the source, to start after when there is no checkpoint.
  Json since_seq;
  /// Send again what earlier runs were refused, even if the user's rights seem to be the same.
  bool retry_refused = false;
  Custody custody = Custody::none;
  /// Tells apart those who replicate between the same URLs, since "localhost" is not the same for all.
  std::string runner;
  /// Where large attachments wait on their way from one server to another. By default, a local end's spool
  /// folder, or else the system's folder for temporary files.
  std::string spool_folder;
  /// Where downloads that broke off are kept for a later attempt. By default a local target's, or else none.
  Folder* keeper = nullptr;
  /// A pull from a server into a local database leaves large attachments there, until each is first opened.
  bool lazy_attachments = false;
  Tuning tuning;

  bool leaves_attachments() const {
    return lazy_attachments && std::holds_alternative<RemoteAddress>(source) &&
           std::holds_alternative<LocalAddress>(target);
  }
};

/// Throws Error "bad_request" if `lazy_attachments` is set, and no direction could leave any.
void check_lazy_attachments(const Specification& specification);

/// The system's folder for temporary files.
std::string temporary_folder();

/// The same replication from the target to the source.
Specification reversed(Specification specification);

/// Covers both ends, their users' names and the selection, but no password or header. A checkpoint's id also
/// covers the filter's code.
std::string replication_id(const Specification& specification);

/// Covers the database and the user's name.
std::string peer_id(const Address& address);

/// What the endpoints are asked for. Under a selector that is every tombstone too: see UnmatchedDeletions.
Specification with_all_deletions(Specification specification);

Plan make_plan(const Specification& specification);

/// Error "db_not_found".
Failure missing_database_failure(std::string_view description);

}  // namespace coppice::replication
