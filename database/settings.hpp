#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "database/password.hpp"

namespace coppice {

/// Who may use a new database until its `_security` is set.
enum class DefaultSecurity {
  admin_only,
  /// CouchDB's name for "as `everyone`, on the clustered port".
  admin_local,
  everyone,
};

/// What may change while a folder is open. The comments give CouchDB's configuration keys.
struct Settings {
  /// [couchdb] max_document_size: the JSON body, without attachments. It is held in memory whole.
  uint64_t max_document_size = 8'000'000;
  /// [couchdb] max_attachment_size. Attachments are streamed, so this only guards the disk.
  uint64_t max_attachment_size = uint64_t{4} << 30;
  /// [couchdb] max_document_id_length, in bytes. Ids are copied into every index and feed.
  uint64_t max_document_id_length = 64 << 10;
  /// [couchdb] default_security
  DefaultSecurity default_security = DefaultSecurity::admin_only;

  /// [purge] max_document_id_number and max_revisions_number, for one request.
  uint64_t max_purged_documents = 100;
  uint64_t max_purged_revisions = 1000;

  /// [query_server_config] query_limit and partition_query_limit: the most rows that a view or listing gives.
  uint64_t query_limit = uint64_t{1} << 28;
  uint64_t partition_query_limit = uint64_t{1} << 28;

  /// [chttpd_auth] authentication_db
  std::string users_database = "_users";
  /// [chttpd_auth] iterations
  uint32_t password_iterations = default_password_iterations;
  /// [chttpd_auth] public_fields: what any member may read of another's user document.
  std::vector<std::string> public_user_fields;
  /// [couchdb] users_db_security_editable
  bool users_security_editable = false;
};

}  // namespace coppice
