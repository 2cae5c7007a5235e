#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace coppice {

/// Lets all who name one key share one object, for as long as any of them holds it. Any thread may call any
/// method.
template <class Object>
class SharedByKey {
 public:
  /// Null if nobody holds one.
  std::shared_ptr<Object> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto entry = objects_.find(key);
    return entry == objects_.end() ? nullptr : entry->second.lock();
  }

  template <class... Arguments>
  std::shared_ptr<Object> find_or_make(const std::string& key, const Arguments&... arguments) {
    const std::lock_guard lock(mutex_);
    std::weak_ptr<Object>& entry = objects_[key];
    std::shared_ptr<Object> object = entry.lock();
    if (!object) entry = object = std::make_shared<Object>(arguments...);
    return object;
  }

  /// For the object's destructor. Another may have taken its place already.
  void forget_if_gone(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto entry = objects_.find(key);
    if (entry != objects_.end() && entry->second.expired()) objects_.erase(entry);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<Object>> objects_;
};

}  // namespace coppice
