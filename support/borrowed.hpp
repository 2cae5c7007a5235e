#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "support/thread_pool.hpp"

namespace coppice {

/// A `T` for one use, which an earlier use may have left. It is for what is costly to make and too large to
/// keep on each of many threads. The process keeps one spare for each core.
template <class T>
class Borrowed {
 public:
  Borrowed() : item_(spares().take()) {
    if (!item_) item_ = std::make_unique<T>();
  }
  ~Borrowed() { spares().keep(item_); }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;

  T* operator->() const { return item_.get(); }

 private:
  class Spares {
   public:
    std::unique_ptr<T> take() {
      const std::lock_guard lock(mutex_);
      return count_ == 0 ? nullptr : std::move(items_[--count_]);
    }
    void keep(std::unique_ptr<T>& item) {
      const std::lock_guard lock(mutex_);
      if (count_ < items_.size()) items_[count_++] = std::move(item);
    }

   private:
    std::mutex mutex_;
    std::vector<std::unique_ptr<T>> items_{core_count()};
    size_t count_ = 0;
  };

  /// Never destroyed, since an app's threads may still be at work while it exits.
  static Spares& spares() {
    static Spares& shared = *new Spares;
    return shared;
  }

  std::unique_ptr<T> item_;
};

}  // namespace coppice
