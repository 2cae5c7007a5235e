#pragma once

#include <array>
#include <mutex>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "replicator/replicator.hpp"

namespace coppice::cli {

/// What `replicate` and `sync` print: the result on standard output, and the rest on standard error.
/// Any thread may call any method.
class ReplicationReport {
 public:
  /// The flags that the command was given.
  struct Flags {
    bool live = false;
    bool create = false;
    bool json = false;
  };

  ReplicationReport(std::string source, std::string target, Flags flags);

  void show_progress(const replication::Progress& progress);
  void warn_of_retries(const replication::Progress& progress);
  void add_refusal(size_t direction, const replication::Refusal& refusal);
  /// Prints the result, and returns the exit status.
  Exit finish(const replication::Progress& progress);

 private:
  void print_summary(const replication::Progress& progress) const;
  Json result_json(const replication::Progress& progress) const;
  Exit exit_status(const replication::Progress& progress) const;

  /// The first direction's source and target.
  std::array<std::string, 2> names_;
  Flags flags_;

  std::mutex mutex_;
  std::optional<ProgressLine> line_{"copied"};
  std::string last_warning_;
};

}  // namespace coppice::cli
