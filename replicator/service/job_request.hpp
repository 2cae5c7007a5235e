#pragma once

#include <functional>

#include "replicator/specification.hpp"

namespace coppice::replication {

/// The value of a key in the server's [replicator] section, or empty. Any thread may call it.
using ReadSetting = std::function<std::string(std::string_view key)>;

/// A replication as the body of `_replicate` or a `_replicator` document describes it.
struct JobRequest {
  /// Local names are databases in `folder`. Throws Error "bad_request", or what Selector's constructor
  /// throws. What the request leaves out comes from `setting`, where that has a usable value.
  static JobRequest parse(JsonView request, Folder& folder, const ReadSetting& setting = nullptr);

  /// As CouchDB forms it: the replication's id, then "+continuous" and "+create_target" where they apply.
  std::string id;
  Specification specification;
};

/// An endpoint that is given as an object, with `url`, `auth`, `headers` and the like.
RemoteAddress parse_remote(JsonView endpoint);

/// The job that a request to cancel means: the one that it names, or else the one that it describes.
std::string job_to_cancel(JsonView request, Folder& folder);

/// A document's `source` or `target` with no credentials, or nothing if it is malformed.
std::optional<std::string> describe_endpoint(JsonView endpoint);

}  // namespace coppice::replication
