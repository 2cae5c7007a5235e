#pragma once

#include <atomic>

#include "database/folder.hpp"
#include "http/config.hpp"
#include "support/background_queue.hpp"

namespace coppice::http {

/// Keeps `_design/_auth` in the users database, since CouchDB's clients wait for it to know that the database
/// is ready. Ours checks nothing, as the rules for users are built in, and it makes way for one that is
/// replicated in, so that a copy of a CouchDB holds just what the original does.
class AuthDesign {
 public:
  /// Both must outlive it.
  AuthDesign(Folder& folder, Config& config);

 private:
  void provide();
  void provide_soon();
  void make_way();

  Folder& folder_;
  std::atomic<bool> will_provide_ = false;
  std::atomic<bool> will_make_way_ = false;
  BackgroundQueue queue_;
  Subscription watching_config_;
  Subscription watching_users_;
};

}  // namespace coppice::http
