#pragma once

#include <array>
#include <chrono>
#include <mutex>

#include "cli/commands.hpp"
#include "replicator/replicator.hpp"

namespace coppice::cli {

/// What `replicate` and `sync` print: the result on standard output, and the rest on standard error.
/// Any thread may call any method.
class ReplicationReport {
 public:
  ReplicationReport(std::string source, std::string target, const ReplicateArguments& arguments);

  /// Only on a terminal.
  bool shows_progress() const { return shows_progress_; }
  void show_progress(const replication::Progress& progress);
  void warn_of_retries(const replication::Progress& progress);
  void add_refusal(size_t direction, const replication::Refusal& refusal);
  /// Prints the result, and returns the exit status.
  int finish(const replication::Progress& progress);

 private:
  void complain(std::string_view message);
  void replace_progress_line(std::string_view line) const;
  void print_summary(const replication::Progress& progress) const;
  void print_json(const replication::Progress& progress, int exit_status) const;
  int exit_status(const replication::Progress& progress) const;

  /// The first direction's source and target.
  std::array<std::string, 2> names_;
  const ReplicateArguments& arguments_;
  bool shows_progress_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  std::array<std::vector<replication::Refusal>, 2> refusals_;
  std::string last_warning_;
};

}  // namespace coppice::cli
