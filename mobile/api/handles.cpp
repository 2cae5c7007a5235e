#include "mobile/api/handles.hpp"

#include <condition_variable>
#include <mutex>
#include <set>
#include <unordered_map>

#include "mobile/api/callbacks.hpp"
#include "support/text.hpp"

namespace coppice::mobile {
namespace {

using Number = uintptr_t;

/// Tells the closer that an object is gone, with all that it held.
class Farewell {
 public:
  void announce() {
    const std::lock_guard lock(mutex_);
    is_gone_ = true;
    gone_.notify_all();
  }
  void wait() {
    std::unique_lock lock(mutex_);
    gone_.wait(lock, [this] { return is_gone_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable gone_;
  bool is_gone_ = false;
};

struct Entry {
  /// Its count is that of the table and the calls in flight. At zero it lets go of the object.
  std::shared_ptr<Object> object;
  std::shared_ptr<Farewell> farewell;
  Number parent = 0;
  std::set<Number> children;
};

struct Table {
  /// Moves the entry to `taken`, after those that were made from it.
  void take(Number number, std::vector<Entry>& taken) {
    auto node = entries.extract(number);
    if (!node) return;
    Entry& entry = node.mapped();
    if (const auto parent = entries.find(entry.parent); parent != entries.end())
      parent->second.children.erase(number);
    for (const Number child : entry.children) take(child, taken);
    taken.push_back(std::move(entry));
  }

  std::mutex mutex;
  std::unordered_map<Number, Entry> entries;
  Number last = 0;
};

/// Never destroyed, since the host's threads may still call while it exits.
Table& table() {
  static auto* const table = new Table;
  return *table;
}

Error closed_error(std::string_view what) {
  return {"closed", concat("The handle `", what, "` has been closed.")};
}

void close_handle(Number number) {
  std::vector<Entry> taken;
  {
    const std::lock_guard lock(table().mutex);
    table().take(number, taken);
  }
  for (Entry& entry : taken) std::exchange(entry.object, nullptr)->close();
  if (is_in_callback()) return;
  for (const Entry& entry : taken) entry.farewell->wait();
}

}  // namespace

void* add_handle(std::shared_ptr<Object> object, const void* parent) {
  const auto farewell = std::make_shared<Farewell>();
  Object* const address = object.get();
  const std::shared_ptr<Object> counted(address, [object = std::move(object), farewell](Object*) mutable {
    auto destroy = [last = std::move(object), farewell]() mutable {
      last.reset();
      farewell->announce();
    };
    // A callback may be running on a thread that the object owns, and would wait for.
    is_in_callback() ? post(std::move(destroy)) : destroy();
  });

  Table& handles = table();
  std::unique_lock lock(handles.mutex);
  const auto parent_entry = handles.entries.find(reinterpret_cast<Number>(parent));
  if (parent != nullptr && parent_entry == handles.entries.end()) {
    lock.unlock();
    counted->close();
    throw closed_error("db");
  }
  // Where an address has 32 bits the numbers can come round.
  do {
    ++handles.last;
  } while (handles.last == 0 || handles.entries.contains(handles.last));
  if (parent != nullptr) parent_entry->second.children.insert(handles.last);
  handles.entries.emplace(handles.last, Entry{counted, farewell, reinterpret_cast<Number>(parent)});
  return reinterpret_cast<void*>(handles.last);
}

std::shared_ptr<Object> find_handle(const void* handle, std::string_view what) {
  require(handle != nullptr, what);
  Table& handles = table();
  const std::lock_guard lock(handles.mutex);
  const auto found = handles.entries.find(reinterpret_cast<Number>(handle));
  if (found != handles.entries.end()) return found->second.object;
  if (handles.last != 0) throw closed_error(what);
  throw bad_request(concat("The handle `", what, "` is not from this library. Link either libcoppice or ",
                           "libcoppice_peer, and not both."));
}

void throw_wrong_kind(std::string_view what) {
  throw bad_request(concat("The argument `", what, "` is another kind of handle."));
}

}  // namespace coppice::mobile

void coppice_close(void* handle) {
  using namespace coppice::mobile;
  guarded(nullptr, [&] { close_handle(reinterpret_cast<Number>(handle)); });
}
