#include "database/sync_clients.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "database/access/feed_history.hpp"
#include "database/changes.hpp"
#include "database/folder.hpp"
#include "support/background_queue.hpp"
#include "support/dates.hpp"
#include "support/digest.hpp"
#include "support/log.hpp"

namespace coppice {
namespace {

// Clients are spread over this many of the folder's settings, so that a save rewrites few of them, and takes
// few commits however many databases there are. A full one forgets whoever synced longest ago.
constexpr size_t bucket_count = 64;
constexpr size_t clients_per_bucket = 1000;
// More than could be kept is not worth remembering until the next save.
constexpr size_t most_unsaved = bucket_count * clients_per_bucket;
// Clients choose these texts. A browser's agent takes about 130 bytes.
constexpr size_t longest_text = 200;
// A member whose roles take more is counted as behind by every change, whether theirs to read or not.
constexpr size_t longest_roles = 1000;
constexpr std::chrono::seconds save_delay{30};
constexpr size_t most_listed = 1000;

/// By SyncClient::key.
using Clients = std::unordered_map<std::string, SyncClient>;
using Instances = std::unordered_set<std::string>;

/// Cut at a whole character, so that it reads back from JSON as it was.
std::string clipped(std::string_view text) {
  size_t end = 0;
  while (end < std::min(text.size(), longest_text)) {
    const size_t size = utf8_character_size(text.substr(end));
    if (size == 0) break;
    end += size;
  }
  return std::string(text.substr(0, end));
}

std::optional<std::vector<std::string>> deciding_roles(const Database& database) {
  const std::vector<std::string>& roles = database.user().roles;
  if (!database.is_restricted() || to_json(roles).text().size() > longest_roles) return std::nullopt;
  return roles;
}

SyncClient sighting(const Database& database, ClientOrigin origin) {
  const std::optional<std::string>& user = database.user().name;
  return {.database = database.name(),
          .instance = database.store().identity().instance,
          .user = user ? std::optional(clipped(*user)) : std::nullopt,
          .roles = deciding_roles(database),
          .address = clipped(origin.address),
          .agent = clipped(origin.agent),
          .kind = "other",
          .time = current_time()};
}

std::string_view kind_of_checkpoint(JsonView body) {
  if (body["replicator"].string() == "pouchdb") return "pouchdb";
  if (!body["replication_id_version"].exists()) return "other";
  return body["counter"].exists() ? "coppice" : "couchdb";
}

std::string setting_name(size_t bucket) { return concat("clients.", bucket); }
size_t bucket_of(const std::string& key) {
  return static_cast<uint8_t>(digest(DigestKind::sha256, key).front()) % bucket_count;
}

/// What has happened since the last save.
struct Sightings {
  Clients positions;
  /// Reads of a checkpoint. Anybody may read one, so they count only for the client that saved it.
  Clients visits;

  bool empty() const { return positions.empty() && visits.empty(); }

  void apply_to(Clients& clients) const {
    for (const auto& [key, client] : positions) {
      // Another server of the same store may have heard from it since.
      SyncClient& known = clients[key];
      if (known.time <= client.time) known = client;
    }
    for (const auto& [key, visit] : visits) {
      const auto known = clients.find(key);
      if (known == clients.end() || known->second.agent != visit.agent || known->second.time > visit.time)
        continue;
      known->second.time = visit.time;
      known->second.address = visit.address;
    }
  }
};

std::vector<SyncClient> latest_first(Clients clients, const Instances& instances) {
  std::vector<SyncClient> rows;
  for (auto& [key, client] : clients) {
    if (instances.contains(client.instance)) rows.push_back(std::move(client));
  }
  std::sort(rows.begin(), rows.end(), [](const SyncClient& one, const SyncClient& other) {
    return std::tie(other.time, one.database, one.user, one.checkpoint, one.agent, one.address) <
           std::tie(one.time, other.database, other.user, other.checkpoint, other.agent, other.address);
  });
  return rows;
}

/// Adds those of a stored bucket that belong to these databases. A bucket that was never saved is empty.
void decode_bucket(std::string_view stored, const Instances& instances, Clients& clients) {
  for (const JsonView row : JsonView::trusted(stored).elements()) {
    if (!instances.contains(row.elements().begin()->string())) continue;
    SyncClient client = SyncClient::decode(row);
    std::string key = client.key();
    clients.emplace(std::move(key), std::move(client));
  }
}

std::string updated_bucket(std::string_view stored, const Sightings& sightings, const Instances& instances) {
  Clients clients;
  decode_bucket(stored, instances, clients);
  sightings.apply_to(clients);
  const std::vector<SyncClient> rows = latest_first(std::move(clients), instances);
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  for (const SyncClient& row : std::span(rows).first(std::min(rows.size(), clients_per_bucket)))
    row.encode(writer);
  writer.end_array();
  return text;
}

/// A replicator reads the feed too, and its checkpoint says more.
void drop_feeds_of_replicators(Clients& clients) {
  std::vector<std::string> feeds;
  for (const auto& [key, client] : clients) {
    if (client.checkpoint.empty() || !client.pulls()) continue;
    SyncClient reader = client;
    reader.checkpoint.clear();
    feeds.push_back(reader.key());
  }
  for (const std::string& key : feeds) clients.erase(key);
}

std::optional<uint64_t> changes_behind(Folder& folder, const SyncClient& client) {
  if (!client.pulls()) return std::nullopt;
  try {
    const User reader = client.roles ? User{client.user, *client.roles} : User::admin();
    return ChangesCursor(folder.open(client.database, reader), {.since = client.sequence}).pending();
  } catch (const Error& error) {
    // A checkpoint holds whatever its client wrote, and the member or the database may be gone.
    for (const std::string_view name : {"bad_request", "unauthorized", "forbidden", "not_found"}) {
      if (error.name() == name) return std::nullopt;
    }
    throw;
  }
}

}  // namespace

struct SyncClients::State {
  Folder& folder;
  Engine& engine = folder.engine();

  /// Never held during I/O, since network threads take it.
  std::mutex mutex;
  Sightings unsaved;
  /// Held while sightings are on their way from `unsaved` to the store, where a listing would miss them.
  std::mutex saving_mutex;
  BackgroundQueue queue;

  void note(Clients& sightings, SyncClient client) {
    std::string key = client.key();
    const std::lock_guard lock(mutex);
    if (unsaved.empty()) queue.post([this] { save(); }, save_delay);
    if (sightings.size() < most_unsaved || sightings.contains(key))
      sightings.insert_or_assign(std::move(key), std::move(client));
  }

  Instances all_instances() const {
    Instances instances;
    engine.list({}, [&](const DatabaseIdentity& database) {
      instances.insert(database.instance);
      return true;
    });
    return instances;
  }

  void save() {
    const std::lock_guard saving(saving_mutex);
    std::unique_lock lock(mutex);
    Sightings taken = std::exchange(unsaved, {});
    lock.unlock();
    if (taken.empty()) return;

    std::array<Sightings, bucket_count> buckets;
    for (auto& [key, client] : taken.positions) buckets[bucket_of(key)].positions[key] = std::move(client);
    for (auto& [key, client] : taken.visits) buckets[bucket_of(key)].visits[key] = std::move(client);
    try {
      const Instances instances = all_instances();
      for (size_t bucket = 0; bucket < bucket_count; ++bucket) {
        if (buckets[bucket].empty()) continue;
        engine.change_setting(setting_name(bucket), [&](const std::string& stored) {
          return updated_bucket(stored, buckets[bucket], instances);
        });
      }
    } catch (const Error& error) {
      write_log(LogLevel::warning, concat("Could not save the list of clients: ", error.reason()));
    }
  }

  Clients current(const Instances& instances) {
    const std::lock_guard saving(saving_mutex);
    Clients clients;
    for (size_t bucket = 0; bucket < bucket_count; ++bucket)
      decode_bucket(engine.setting(setting_name(bucket)).value_or(""), instances, clients);
    const std::lock_guard lock(mutex);
    unsaved.apply_to(clients);
    return clients;
  }

  ClientPage list(const Instances& instances, ClientQuery query) {
    if (query.limit > most_listed) throw bad_request(concat("`limit` must be at most ", most_listed, '.'));
    Clients clients = current(instances);
    drop_feeds_of_replicators(clients);
    std::vector<SyncClient> rows = latest_first(std::move(clients), instances);
    ClientPage page{.total = rows.size()};
    for (size_t index = query.skip; index < rows.size() && page.rows.size() < query.limit; ++index) {
      SyncClient& row = page.rows.emplace_back(std::move(rows[index]));
      row.behind = changes_behind(folder, row);
    }
    return page;
  }
};

void ClientPage::write_json(JsonWriter& writer) const {
  writer.begin_object().field("total_rows", total).field("rows", rows).end_object();
}

SyncClients::SyncClients(Folder& folder) : state_(new State{.folder = folder}) {}

SyncClients::~SyncClients() {
  state_->queue.stop();
  state_->save();
}

void SyncClients::note_checkpoint(const Database& database, ClientOrigin origin, Use use, std::string_view id,
                                  JsonView body) {
  const JsonView sequence = body["source_last_seq"].exists() ? body["source_last_seq"] : body["last_seq"];
  if (id.empty() || !sequence.exists() || !body["session_id"].exists()) return;
  SyncClient client = sighting(database, origin);
  client.checkpoint = clipped(id);
  client.kind = kind_of_checkpoint(body);
  // Both ends keep the source's sequence, and ours name their database.
  if (sequence.text().find(client.instance) != std::string_view::npos)
    client.sequence = clipped(FeedHistory::position_in(sequence.string()));
  state_->note(use == Use::saved ? state_->unsaved.positions : state_->unsaved.visits, std::move(client));
}

void SyncClients::note_feed(const Database& database, ClientOrigin origin, std::string_view sequence) {
  SyncClient client = sighting(database, origin);
  client.sequence = FeedHistory::position_in(sequence);
  state_->note(state_->unsaved.positions, std::move(client));
}

ClientPage SyncClients::list(const Database& database, ClientQuery query) {
  database.require_admin();
  return state_->list({database.store().identity().instance}, query);
}

ClientPage SyncClients::list(const User& user, ClientQuery query) {
  user.require_server_admin();
  return state_->list(state_->all_instances(), query);
}

}  // namespace coppice
