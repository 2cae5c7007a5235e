#include "cli/credentials.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/file.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

using replication::Login;

struct NetrcEntry {
  /// Nothing for `default`.
  std::optional<std::string> machine;
  Login login;
};

/// libcurl reads this format too, but keeps the login to itself, and a session needs it.
class NetrcReader {
 public:
  explicit NetrcReader(std::string_view text) : rest_(text) {}

  std::vector<NetrcEntry> entries() {
    std::vector<NetrcEntry> found;
    while (const std::optional<std::string> word = next_word()) {
      if (word->starts_with('#')) skip_to("\n");
      if (word == "macdef") skip_to("\n\n");
      if (word == "default") found.emplace_back();
      if (word == "machine") found.push_back({.machine = next_word().value_or("")});
      if (word == "account") next_word();
      if (word == "login" && !found.empty()) found.back().login.name = next_word().value_or("");
      if (word == "password" && !found.empty()) found.back().login.password = next_word().value_or("");
    }
    return found;
  }

 private:
  static constexpr std::string_view spaces = " \t\r\n";

  void skip(size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }
  void skip_to(std::string_view mark) { skip(rest_.find(mark)); }

  std::optional<std::string> next_word() {
    skip(rest_.find_first_not_of(spaces));
    if (rest_.empty()) return std::nullopt;
    if (rest_.starts_with('"')) return quoted_word();
    std::string word(rest_.substr(0, rest_.find_first_of(spaces)));
    skip(word.size());
    return word;
  }

  std::string quoted_word() {
    std::string word;
    for (skip(1); !rest_.empty() && rest_.front() != '"'; skip(1)) {
      if (rest_.front() == '\\' && rest_.size() > 1) skip(1);
      word += rest_.front();
    }
    skip(1);
    return word;
  }

  std::string_view rest_;
};

std::string read_netrc() {
  if (const std::string named = from_environment("NETRC"); !named.empty()) return read_file(named);
  const std::string path = from_environment("HOME") + "/.netrc";
  return ::access(path.c_str(), R_OK) == 0 ? read_file(path) : "";
}

/// `url` is RemoteAddress::url.
std::string_view host_of(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  return url.starts_with('[') ? url.substr(1, url.find(']') - 1) : url.substr(0, url.find_first_of(":/"));
}

bool is_this_machine(std::string_view host) {
  return host == "127.0.0.1" || host == "::1" || equals_ignoring_case(host, "localhost");
}

}  // namespace

void complete_login(replication::RemoteAddress& address) {
  if (address.login && !address.login->password.empty()) return;
  for (NetrcEntry& entry : NetrcReader(read_netrc()).entries()) {
    if (entry.machine && !equals_ignoring_case(*entry.machine, host_of(address.url))) continue;
    if (entry.login.name.empty() || (address.login && address.login->name != entry.login.name)) continue;
    address.login = std::move(entry.login);
    break;
  }

  const std::string password = from_environment("COPPICE_PASSWORD");
  if (password.empty() || (address.login && !address.login->password.empty())) return;
  // It is also the admin's password of a server started from this shell, so it goes to no other machine
  // unasked.
  if (!address.login && !is_this_machine(host_of(address.url))) return;
  const std::string user = from_environment("COPPICE_USER");
  address.login = Login{address.login ? address.login->name : user.empty() ? "admin" : user, password};
}

std::string from_environment(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

}  // namespace coppice::cli
