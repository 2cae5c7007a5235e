#pragma once

#include "cli/command.hpp"
#include "replicator/mirror/mirror.hpp"

namespace coppice::cli {

/// What `mirror` prints: a line for each database that it changed, and the totals or JSON at the end. One
/// thread at a time may use it.
class MirrorReport {
 public:
  enum class Form { lines, json };
  explicit MirrorReport(Form form) : form_(form) {}

  void add(const replication::MirroredDatabase& outcome);
  void add_refusal(const std::string& database, const replication::Refusal& refusal) const;
  void warn_of_retry(const Error& error);
  void add_take_over(std::string uuid);

  /// Prints the result. `ending` is the status if no database failed and no document was refused.
  Exit finish(Exit ending) const;

 private:
  void say(std::string_view line) const;

  Form form_;
  /// Each database's counts so far, and its latest error.
  std::map<std::string, replication::MirroredDatabase> databases_;
  std::string last_warning_;
  std::string uuid_;
};

}  // namespace coppice::cli
