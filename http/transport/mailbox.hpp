#pragma once

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace coppice::http {

/// How other threads get work onto a loop. It is shared, so that it can outlive the loop, and then drops what
/// it is given. Each request has at most a message or two in it, which bounds it.
class Mailbox {
 public:
  using Message = std::function<void()>;

  /// `ring` tells the loop to come and take the messages.
  explicit Mailbox(std::function<void()> ring) : ring_(std::move(ring)) {}

  void post(Message message) {
    const std::lock_guard lock(mutex_);
    if (!ring_) return;
    messages_.push_back(std::move(message));
    if (messages_.size() == 1) ring_();
  }

  std::vector<Message> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(messages_, {});
  }

  void close() {
    const std::lock_guard lock(mutex_);
    ring_ = nullptr;
  }

 private:
  std::mutex mutex_;
  std::function<void()> ring_;
  std::vector<Message> messages_;
};

}  // namespace coppice::http
