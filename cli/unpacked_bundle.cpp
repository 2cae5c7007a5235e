#include "cli/unpacked_bundle.hpp"

#include <filesystem>

#include "cli/interruption.hpp"
#include "cli/terminal.hpp"
#include "database/folder.hpp"
#include "replicator/replicator.hpp"
#include "support/file.hpp"
#include "support/scope_exit.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

using namespace replication;

constexpr const char* database_name = "bundle";

void restore(const std::string& path, Folder& folder) {
  Replicator replicator;
  const auto wake_at_end = [](const Progress& progress) {
    if (progress.finished) wake();
  };
  const auto run = replicator.start({.source = BundleAddress{path},
                                     .target = for_restoring(LocalAddress{&folder, database_name}),
                                     .create = true},
                                    {.on_progress = wake_at_end});
  for (ProgressLine line("unpacked"); !run->progress().finished;) {
    nap(ProgressLine::redraw_interval);
    throw_if_interrupted();
    const Status status = run->progress().directions.front();
    const uint64_t done = status.counters.docs_written;
    line.show(done, fraction_of(done, done + status.pending.value_or(0)));
  }
  const Status status = run->wait().directions.front();
  if (status.error) throw Error(*status.error);
  if (status.counters.doc_write_failures > 0)
    throw bad_request(
        concat(path, " holds documents that a database refuses. `coppice replicate` names them."));
}

}  // namespace

struct UnpackedBundle::State {
  const TemporaryPath path{temporary_folder()};
  const ScopeExit<std::function<void()>> removal{[this] {
    std::error_code ignored;
    std::filesystem::remove_all(path.str(), ignored);
  }};
  Folder folder{path.str()};
};

UnpackedBundle::UnpackedBundle(const std::string& path) {
  // So that Ctrl-C leaves no copy of the data behind.
  catch_interruption();
  state_ = std::make_unique<State>();
  restore(path, state_->folder);
}

UnpackedBundle::~UnpackedBundle() = default;

Database UnpackedBundle::database() const { return state_->folder.open(database_name); }

}  // namespace coppice::cli
