#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "database/database.hpp"
#include "database/sync_client.hpp"

namespace coppice {

/// What a request says of its sender, besides the user.
struct ClientOrigin {
  std::string_view address;
  std::string_view agent;
};

struct ClientPage {
  uint64_t total = 0;
  /// The latest to sync first.
  std::vector<SyncClient> rows;

  void write_json(JsonWriter& writer) const;
};

struct ClientQuery {
  size_t skip = 0;
  size_t limit = 100;
};

/// Who synced when, and how far they got. Every replicator reads its checkpoint as it starts and saves it as
/// it goes, so this needs nothing of the clients. Sightings gather in memory and are saved in the background;
/// a crash loses the latest, which costs no document. Any thread may call any method.
class SyncClients {
 public:
  /// The folder must outlive it.
  explicit SyncClients(Folder& folder);
  /// Saves what is unsaved.
  ~SyncClients();
  SyncClients(const SyncClients&) = delete;
  SyncClients& operator=(const SyncClients&) = delete;

  /// A sync that finds nothing new only reads its checkpoint.
  enum class Use : uint8_t { read, saved };
  /// These two neither wait nor do I/O. `id` is without "_local/"; a `body` that is no checkpoint is ignored.
  void note_checkpoint(const Database& database, ClientOrigin origin, Use use, std::string_view id,
                       JsonView body);
  /// For a reader of every leaf that has been sent the feed up to `sequence`. It is listed only if the same
  /// user and agent keep no checkpoint.
  void note_feed(const Database& database, ClientOrigin origin, std::string_view sequence);

  /// For the database's admins. Throws Error "bad_request" for too high a limit.
  ClientPage list(const Database& database, ClientQuery query);
  /// Those of every database, for server admins.
  ClientPage list(const User& user, ClientQuery query);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
