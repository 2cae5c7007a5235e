#pragma once

#include <atomic>
#include <string>

#include "database/folder.hpp"
#include "http/config.hpp"
#include "support/background_queue.hpp"

namespace coppice::http {

/// CouchDB's `couch_peruser`: while it is enabled, each user has a private database. It follows the users
/// database in the background, and costs nothing while it is off.
class PerUserDatabases {
 public:
  /// Both must outlive it.
  PerUserDatabases(Folder& folder, Config& config);
  ~PerUserDatabases();

 private:
  void on_config_changed();
  void schedule(std::chrono::milliseconds delay = {});
  void catch_up();
  void follow_users();
  void follow_user(const DocumentHead& head);
  void provide_for(const std::string& name);
  void withdraw_from(const std::string& name);
  std::string database_of(std::string_view name) const;

  Folder& folder_;
  Config& config_;
  std::atomic<bool> enabled_ = false;
  std::atomic<bool> scheduled_ = false;
  /// How far the worker has read, and in which users database.
  std::string instance_;
  Sequence done_ = 0;
  BackgroundQueue worker_;
  Subscription watching_config_;
  Subscription watching_users_;
};

}  // namespace coppice::http
