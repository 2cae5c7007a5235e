#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/json.hpp"

namespace coppice {

class JsonWriter;

/// One direction of one client's replication with one database.
struct SyncClient {
  std::string database;
  std::string instance;
  /// The id of its checkpoint, without "_local/". Empty for a reader of the feed that keeps none here.
  std::string checkpoint;
  std::optional<std::string> user;
  /// Only for a member who is under access by document, since it decides what they have yet to pull.
  std::optional<std::vector<std::string>> roles;
  std::string address;
  std::string agent;
  /// "pouchdb", "couchdb" or "coppice", as the form of its checkpoint shows, or else "other".
  std::string kind;
  /// How far a client that pulls has come in this database. Empty for one that pushes.
  std::string sequence;
  /// Seconds since 1970.
  int64_t time = 0;
  /// In a listing, for a client that pulls: the documents that it may read, changed since `sequence`.
  std::optional<uint64_t> behind;

  bool pulls() const { return !sequence.empty(); }
  /// The same for every sighting of one client.
  std::string key() const;

  /// As docs/sync.md gives it.
  void write_json(JsonWriter& writer) const;
  /// The stored form: an array of all fields but `behind`, with the instance first.
  void encode(JsonWriter& writer) const;
  static SyncClient decode(JsonView stored);
};

}  // namespace coppice
