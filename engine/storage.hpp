#pragma once

#include <memory>

#include "engine/blob_store.hpp"
#include "engine/committer.hpp"
#include "engine/engine.hpp"
#include "engine/winner_cache.hpp"
#include "support/background_queue.hpp"

namespace coppice {

/// What the databases of one data folder share.
struct Storage {
  EngineOptions options;
  std::unique_ptr<Store> store;
  std::unique_ptr<BlobStore> blobs;
  WinnerCache winners{options.winner_cache_bytes};
  BackgroundQueue housekeeping;
  // Last, so that queued writes finish while all else stands. Housekeeping writes too, so it stops before
  // that.
  Committer committer{*store};

  Storage(EngineOptions engine_options, std::unique_ptr<Store> documents,
          std::unique_ptr<BlobStore> attachments)
      : options(std::move(engine_options)), store(std::move(documents)), blobs(std::move(attachments)) {}
  ~Storage() { housekeeping.stop(); }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  bool is_shared() const { return options.cluster != nullptr; }

  void announce(const DatabaseIdentity& database, DatabaseEvent event) const {
    if (options.on_event) options.on_event(database, event);
  }
};

}  // namespace coppice
