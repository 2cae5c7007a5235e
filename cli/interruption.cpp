#include "cli/interruption.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "support/error.hpp"
#include "support/file.hpp"

namespace coppice::cli {
namespace {

std::atomic<bool> interrupted = false;
/// Writing to a pipe is one of the few things that a signal handler may do.
int wake_pipe[2] = {-1, -1};

void on_signal(int /*number*/) {
  const int saved = errno;
  interrupted = true;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  wake();
  errno = saved;
}

}  // namespace

void catch_interruption() {
  if (wake_pipe[0] >= 0) return;
  if (::pipe(wake_pipe) != 0) throw_io_error("make a pipe", errno);
  ::fcntl(wake_pipe[1], F_SETFL, O_NONBLOCK);
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
}

bool is_interrupted() { return interrupted; }

void throw_if_interrupted() {
  if (interrupted) throw Error("interrupted", "Interrupted.");
}

void nap(std::optional<std::chrono::milliseconds> limit) {
  pollfd woken{.fd = wake_pipe[0], .events = POLLIN};
  if (::poll(&woken, 1, limit ? static_cast<int>(limit->count()) : -1) <= 0) return;
  char wakes[64];
  [[maybe_unused]] const ssize_t count = ::read(wake_pipe[0], wakes, sizeof wakes);
}

// If the pipe is full, the sleeper has wakes enough.
void wake() { [[maybe_unused]] const ssize_t count = ::write(wake_pipe[1], "", 1); }

}  // namespace coppice::cli
