#include "database/sync_client.hpp"

#include <array>

#include "support/bytes.hpp"
#include "support/dates.hpp"
#include "support/json_writer.hpp"

namespace coppice {

std::string SyncClient::key() const {
  std::string key = instance;
  put_sized(key, checkpoint);
  put_sized(key, user.value_or(""));
  if (!checkpoint.empty()) return key;
  // A phone's address keeps changing, so it tells readers apart only where no name does.
  put_sized(key, agent);
  return user ? key : key + address;
}

void SyncClient::write_json(JsonWriter& writer) const {
  const auto or_null = [](std::string_view text) { return text.empty() ? Json() : to_json(text); };
  writer.begin_object().field("database", database).field("user", or_null(user.value_or("")));
  writer.field("kind", kind).field("direction", pulls() ? "pull" : "push").field("last_sync", iso_date(time));
  writer.field("behind", behind ? to_json(*behind) : Json()).field("seq", or_null(sequence));
  writer.field("checkpoint", or_null(checkpoint)).field("address", address).field("agent", or_null(agent));
  writer.end_object();
}

void SyncClient::encode(JsonWriter& writer) const {
  writer.begin_array().value(instance).value(database).value(checkpoint);
  writer.value(user ? to_json(*user) : Json()).value(address).value(agent).value(kind).value(sequence);
  writer.value(time).value(roles ? to_json(*roles) : Json()).end_array();
}

SyncClient SyncClient::decode(JsonView stored) {
  std::array<JsonView, 10> fields;
  size_t count = 0;
  for (const JsonView field : stored.elements()) {
    if (count < fields.size()) fields[count++] = field;
  }
  const auto& [instance, database, checkpoint, user, address, agent, kind, sequence, time, roles] = fields;
  std::vector<std::string> role_names;
  for (const JsonView role : roles.elements()) role_names.push_back(role.string());
  return {.database = database.string(),
          .instance = instance.string(),
          .checkpoint = checkpoint.string(),
          .user = user.is_string() ? std::optional(user.string()) : std::nullopt,
          .roles = roles.is_array() ? std::optional(std::move(role_names)) : std::nullopt,
          .address = address.string(),
          .agent = agent.string(),
          .kind = kind.string(),
          .sequence = sequence.string(),
          .time = time.integer().value_or(0)};
}

}  // namespace coppice
