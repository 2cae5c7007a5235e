#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

#include "engine/cluster.hpp"
#include "engine/engine.hpp"

namespace coppice {

/// Keeps what an Engine holds in memory true while other nodes write to its cluster. Word of their commits
/// wakes those who wait, but may be late, so whoever must see every write calls `catch_up`. Any thread may
/// call any method.
class OtherNodes final : Cluster::Listener {
 public:
  /// Gives a new cluster its identity. Throws Error "unsupported_format".
  OtherNodes(Engine& engine, Cluster& cluster);

  /// Hears no more.
  void stop() { following_.reset(); }

  const std::string& uuid() const { return uuid_; }
  /// The same on every node, since a client may go from one to another. It changes when any of them starts.
  std::string opening_id() { return recent_setting(opening_setting); }

  /// See Engine::catch_up.
  void catch_up(std::span<const std::string_view> databases);
  /// A setting of the folder as the last `catch_up` found it, or empty. Only the first call for a name waits.
  std::string recent_setting(std::string_view name);
  /// Calls `listener` when another node has changed such a setting. It may wait.
  [[nodiscard]] Subscription watch_settings(std::function<void()> listener);

  /// A database that is opened has commits that nobody here has heard of yet, and that it will not announce.
  void note_opened(const DocumentStore& database);

  /// Word of a commit names only the space, so each space holds its database's identity too.
  static void put_identity(Transaction& transaction, const DatabaseIdentity& database);

 private:
  using Databases = std::span<const std::shared_ptr<DocumentStore>>;
  static constexpr std::string_view opening_setting = "opening";

  struct Setting {
    std::string value;
    /// Of the reading that found it. One that began later may end sooner.
    uint64_t turn = 0;
  };

  void read_latest(Databases databases);
  void note_use(std::span<const std::string_view> databases);
  void on_change(std::string_view key, std::optional<std::string_view> value) override;
  void on_gap() override;
  void on_silence() override;
  void hear_of_catalog(std::string_view name, std::optional<std::string_view> entry);
  void hear_of_commit(uint64_t space, const DatabaseState& state);
  bool precedes_opening(uint64_t space, const DatabaseState& state);
  std::optional<DatabaseIdentity> identity_of(uint64_t space);

  Engine& engine_;
  Cluster& cluster_;
  std::string uuid_;

  std::mutex mutex_;
  std::map<std::string, Setting, std::less<>> settings_;
  uint64_t turns_ = 0;
  /// The databases that were caught up with last, the latest first.
  std::deque<std::string> recent_;
  /// By space, the commit_count with which a database was opened, until word of a later one has come.
  std::unordered_map<uint64_t, uint64_t> opened_at_;
  Signal settings_changed_;

  /// For the thread that hears.
  std::unordered_map<uint64_t, DatabaseIdentity> identities_;
  // Last, so that it stops first.
  std::unique_ptr<Cluster::Following> following_;
};

}  // namespace coppice
