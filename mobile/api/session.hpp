#pragma once

#include <atomic>

#include "database/folder.hpp"
#include "mobile/api/handles.hpp"
#include "replicator/replicator.hpp"

namespace coppice::mobile {

/// An open data folder, of which a process has one for each directory.
struct SharedFolder {
  SharedFolder(const std::string& path, const FolderOptions& options, const replication::Tuning& tuning);
  /// Sets what differs for an app. A server that starts on the folder changes these.
  void configure_for_app();

  Folder folder;
  replication::Replicator replicator;
  replication::Tuning sync_tuning;
  std::atomic<bool> is_served = false;
};

/// An open database.
struct Session {
  std::shared_ptr<SharedFolder> shared;
  Database database;
};

/// Closing the database waits for every copy. A call keeps one as its first variable, and an object made from
/// the database as its first member, so that the folder outlasts the others.
using SessionPtr = std::shared_ptr<const Session>;

SessionPtr session_of(coppice_db* db);

}  // namespace coppice::mobile
