#pragma once

#include <csignal>

namespace coppice {

/// For a thread that writes to sockets. TLS libraries do so without MSG_NOSIGNAL, and a peer that has gone
/// must not kill an app that embeds us, whose signal handlers are its own.
inline void block_sigpipe_on_this_thread() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace coppice
