#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/function_ref.hpp"
#include "support/signal.hpp"

namespace coppice::http {

using ConfigSection = std::map<std::string, std::string, std::less<>>;
using ConfigValues = std::map<std::string, ConfigSection, std::less<>>;

/// Reads CouchDB's INI syntax. Throws Error "bad_request", naming the line.
ConfigValues parse_ini(std::string_view text);

/// The server's settings, by CouchDB's sections and keys: the values that it was started with, under the
/// changes made since, which are kept across restarts. Any thread may call any method.
class Config {
 public:
  /// Where the changes are kept, as text, which is empty at first. Other servers may change it too.
  struct Keeper {
    std::function<std::string()> read;
    /// Durably replaces the text with what the function, which may run more than once, makes of it. Returns
    /// that.
    std::function<std::string(FunctionRef<std::string(const std::string&)>)> change;
  };

  /// Without a keeper, only changes until restart can be made.
  explicit Config(ConfigValues initial, Keeper keeper = {});
  ~Config();

  std::optional<std::string> get(std::string_view section, std::string_view key) const;
  /// These give `otherwise` for a value that is missing or malformed. They look for keys of [chttpd] and
  /// [chttpd_auth] under those sections' older names too.
  std::string text(std::string_view section, std::string_view key, std::string_view otherwise = {}) const;
  uint64_t number(std::string_view section, std::string_view key, uint64_t otherwise) const;
  bool flag(std::string_view section, std::string_view key, bool otherwise) const;
  /// Items separated by commas, trimmed, without the empty ones.
  std::vector<std::string> list(std::string_view section, std::string_view key,
                                std::string_view otherwise = {}) const;
  ConfigSection section(std::string_view name) const;
  ConfigValues all() const;

  enum class Keep { across_restarts, until_restart };
  /// No value removes the key. Returns the value that it had. It waits for the disk, and for the listeners.
  std::optional<std::string> set(std::string_view section, std::string_view key,
                                 std::optional<std::string> value, Keep keep = Keep::across_restarts);
  /// Takes up the changes of other servers, if the kept text has been `seen` to differ from ours.
  void refresh(std::string_view seen);
  /// Replaces the values that the server was started with.
  void reload(ConfigValues initial);
  /// Calls `listener` after each change, on the changing thread, one change at a time. It may read, but not
  /// set.
  [[nodiscard]] Subscription watch(std::function<void()> listener);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::http
