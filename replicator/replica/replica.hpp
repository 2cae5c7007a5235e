#pragma once

#include <functional>
#include <memory>
#include <set>

#include "database/leaf_digests.hpp"
#include "database/position_map.hpp"
#include "replicator/specification.hpp"

// What comparing and mirroring ask of a database or a server, beyond a replication. Every method waits for
// its answer and throws Error. Any thread may call them, but each Replica is for one thread at a time.
namespace coppice::replication {

struct LeafPage {
  std::vector<Leaves> rows;
  /// One for each row, if they were asked for.
  std::vector<std::string> sequences;
  std::string last_seq;
  bool is_last = false;
};

/// They cost CouchDB more than the rest of a row.
enum class RowSequences { without, with };

enum class Setting { security, revs_limit };

/// Checkpoints are a few kilobytes each.
inline constexpr size_t local_documents_per_page = 500;

class Replica {
 public:
  virtual ~Replica() = default;

  /// As `GET /db`.
  virtual Json info() = 0;
  virtual LeafPage changes(const std::string& since, RowSequences sequences) = 0;
  /// As digest_leaves. Missing if the server has no such thing.
  virtual Json digests(const DigestQuery& query) = 0;
  /// The ids of those with a revision that this database has never held.
  virtual std::set<std::string> unknown(std::span<const Leaves> documents) = 0;

  virtual Json setting(Setting which) = 0;
  virtual void set(Setting which, JsonView value) = 0;

  /// A page of those whose ids follow `after`, in order.
  virtual std::vector<Document> local_documents(const std::string& after) = 0;
  /// As edits, in one request.
  virtual void write_local(std::vector<Document> documents) = 0;

  /// Whether the feed understands other databases' sequences through its map. If not, the map is only kept.
  virtual bool translates_positions() = 0;
  virtual PositionMap position_map() = 0;
  virtual void save(const PositionMap& map) = 0;
};

/// Where a server that does not translate keeps the map.
inline constexpr std::string_view position_map_id = "_local/coppice-positions";

class Server {
 public:
  virtual ~Server() = default;

  virtual std::vector<std::string> database_names() = 0;
  /// In order, and empty for one that is gone.
  virtual std::vector<std::string> update_seqs(std::span<const std::string> names) = 0;
  /// `props` is as in Replica::info.
  virtual void create(const std::string& name, JsonView props) = 0;
  virtual void remove(const std::string& name) = 0;

  virtual std::unique_ptr<Replica> open(const std::string& name) = 0;
  virtual Address address_of(const std::string& name) = 0;
};

/// The folder must outlive these.
std::unique_ptr<Replica> local_replica(Database database);
std::unique_ptr<Server> local_server(Folder& folder);

/// Makes one request below some URL, and gives the JSON of a reply that is a success.
using SendRequest = std::function<Json(std::string_view method, std::string path, std::string body)>;

/// `send` is for the database's URL, so its paths start with a slash.
std::unique_ptr<Replica> remote_replica(SendRequest send);
/// The URL of `root`, which `send` is for, ends with a slash.
std::unique_ptr<Server> remote_server(RemoteAddress root, SendRequest send);

}  // namespace coppice::replication
