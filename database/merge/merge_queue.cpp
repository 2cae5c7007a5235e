#include "database/merge/merge_queue.hpp"

#include "database/folder.hpp"
#include "database/merge/settle.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

constexpr std::chrono::seconds pause_after_failure{30};

}  // namespace

void MergeQueue::request(const std::string& database, std::string start, std::chrono::milliseconds delay) {
  const std::lock_guard lock(mutex_);
  const auto [waiting, is_new] = starts_.try_emplace(database, start);
  if (start < waiting->second) waiting->second = std::move(start);
  if (is_new) queue_.post([this, database] { settle_next_page(database); }, delay);
}

void MergeQueue::settle_next_page(const std::string& database) {
  std::string start;
  {
    const std::lock_guard lock(mutex_);
    start = std::move(starts_.extract(database).mapped());
  }
  try {
    const std::optional<Database> found = folder_.find(database);
    std::optional<std::string> next = found ? settle_page(*found, start).next : std::nullopt;
    if (next) request(database, std::move(*next));
  } catch (const Error& error) {
    if (error.name() == "not_found") return;
    write_log(LogLevel::warning,
              concat("Merging in ", database, " failed, and will be tried again: ", error.what()));
    request(database, std::move(start), pause_after_failure);
  }
}

}  // namespace coppice
