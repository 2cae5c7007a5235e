#include "http/config.hpp"

#include <mutex>

#include "support/error.hpp"
#include "support/json_writer.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

/// By section and key. No value means that the key was removed.
using Changes = std::map<std::pair<std::string, std::string>, std::optional<std::string>>;

std::string encode(const Changes& changes) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  for (const auto& [name, value] : changes) {
    writer.begin_object().field("section", name.first).field("key", name.second);
    if (value) writer.field("value", *value);
    writer.end_object();
  }
  writer.end_array();
  return text;
}

Changes decode(std::string_view text) {
  Changes changes;
  for (const JsonView change : JsonView::trusted(text).elements()) {
    auto& value = changes[{change["section"].string(), change["key"].string()}];
    if (change["value"].exists()) value = change["value"].string();
  }
  return changes;
}

void lay_over(const Changes& changes, ConfigValues& values) {
  for (const auto& [name, value] : changes) {
    ConfigSection& section = values[name.first];
    if (value) {
      section[name.second] = *value;
    } else {
      section.erase(name.second);
    }
    if (section.empty()) values.erase(name.first);
  }
}

std::optional<std::string> look_up(const ConfigValues& values, std::string_view section,
                                   std::string_view key) {
  const auto entries = values.find(section);
  if (entries == values.end()) return std::nullopt;
  const auto entry = entries->second.find(key);
  return entry == entries->second.end() ? std::nullopt : std::optional(entry->second);
}

std::string_view without_comment(std::string_view line) {
  if (line.starts_with(';') || line.starts_with('#')) return {};
  return trim(line.substr(0, std::min(line.find(" ;"), line.find("\t;"))));
}

}  // namespace

ConfigValues parse_ini(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  ConfigValues values;
  ConfigSection* section = nullptr;
  size_t number = 0;
  for (const std::string_view whole_line : split(text, '\n')) {
    ++number;
    const std::string_view line = without_comment(trim(whole_line));
    if (line.empty()) continue;
    if (line.starts_with('[') && line.ends_with(']')) {
      section = &values[std::string(trim(line.substr(1, line.size() - 2)))];
      continue;
    }
    // A key may hold an equals sign if the one that ends it stands between spaces.
    const size_t spaced = line.find(" = ");
    const size_t equals = spaced == std::string_view::npos ? line.find('=') : spaced + 1;
    if (equals == std::string_view::npos || equals == 0) {
      throw bad_request(concat("line ", number, " is neither \"[section]\" nor \"key = value\""));
    }
    if (!section) throw bad_request(concat("line ", number, " comes before any \"[section]\""));
    const std::string key(trim(line.substr(0, equals)));
    const std::string_view value = trim(line.substr(equals + 1));
    if (value.empty()) {
      section->erase(key);
    } else {
      (*section)[key] = value;
    }
  }
  return values;
}

struct Config::State {
  /// Held for a whole change, listeners included.
  std::mutex changing;
  ConfigValues initial;
  Changes until_restart;
  Keeper keeper;
  Signal changed;

  std::mutex reading;
  ConfigValues current;
  /// The changes that are kept. It changes under both locks, once the listeners know.
  std::string kept;

  void publish(std::string now_kept) {
    ConfigValues values = initial;
    lay_over(decode(now_kept), values);
    lay_over(until_restart, values);
    {
      const std::lock_guard lock(reading);
      current.swap(values);
    }
    changed.notify();
    const std::lock_guard lock(reading);
    kept = std::move(now_kept);
  }
};

Config::Config(ConfigValues initial, Keeper keeper)
    : state_(new State{.initial = std::move(initial), .keeper = std::move(keeper)}) {
  state_->publish(state_->keeper.read ? state_->keeper.read() : "");
}

Config::~Config() = default;

std::optional<std::string> Config::get(std::string_view section, std::string_view key) const {
  const std::lock_guard lock(state_->reading);
  return look_up(state_->current, section, key);
}

std::string Config::text(std::string_view section, std::string_view key, std::string_view otherwise) const {
  if (auto value = get(section, key)) return std::move(*value);
  if (section == "chttpd") return text("httpd", key, otherwise);
  if (section == "chttpd_auth") return text("couch_httpd_auth", key, otherwise);
  return std::string(otherwise);
}

uint64_t Config::number(std::string_view section, std::string_view key, uint64_t otherwise) const {
  const std::string value = text(section, key);
  // Large enough for any limit, and small enough to add to.
  if (value == "infinity") return uint64_t{1} << 52;
  return parse_integer(value).value_or(otherwise);
}

bool Config::flag(std::string_view section, std::string_view key, bool otherwise) const {
  const std::string value = text(section, key);
  return value == "true" || (otherwise && value != "false");
}

std::vector<std::string> Config::list(std::string_view section, std::string_view key,
                                      std::string_view otherwise) const {
  const std::string value = text(section, key, otherwise);
  std::vector<std::string> items;
  for (const std::string_view item : split(value, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

ConfigSection Config::section(std::string_view name) const {
  const std::lock_guard lock(state_->reading);
  const auto found = state_->current.find(name);
  return found == state_->current.end() ? ConfigSection() : found->second;
}

ConfigValues Config::all() const {
  const std::lock_guard lock(state_->reading);
  return state_->current;
}

std::optional<std::string> Config::set(std::string_view section, std::string_view key,
                                       std::optional<std::string> value, Keep keep) {
  const std::lock_guard lock(state_->changing);
  std::optional<std::string> previous = get(section, key);
  const Changes::key_type name(section, key);
  if (keep == Keep::until_restart) {
    state_->until_restart[name] = std::move(value);
    state_->publish(state_->kept);
    return previous;
  }
  std::string kept = state_->keeper.change([&](const std::string& text) {
    Changes changes = decode(text);
    // A removal with nothing to hide is forgotten, or it would hide the key when the file gets it later.
    if (value || look_up(state_->initial, section, key)) {
      changes[name] = value;
    } else {
      changes.erase(name);
    }
    return encode(changes);
  });
  state_->until_restart.erase(name);
  state_->publish(std::move(kept));
  return previous;
}

void Config::refresh(std::string_view seen) {
  if (const std::lock_guard lock(state_->reading); seen == state_->kept) return;
  const std::lock_guard lock(state_->changing);
  // What was seen may be older than a change of our own.
  if (std::string kept = state_->keeper.read(); kept != state_->kept) state_->publish(std::move(kept));
}

void Config::reload(ConfigValues initial) {
  const std::lock_guard lock(state_->changing);
  state_->initial = std::move(initial);
  // Admins from the environment are among these, and must stay.
  std::erase_if(state_->until_restart, [](const auto& change) { return change.first.first != "admins"; });
  state_->publish(state_->kept);
}

Subscription Config::watch(std::function<void()> listener) {
  return state_->changed.subscribe(std::move(listener));
}

}  // namespace coppice::http
