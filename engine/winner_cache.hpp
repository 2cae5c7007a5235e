#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "engine/document.hpp"
#include "support/function_ref.hpp"

namespace coppice {

/// The winning revisions that were read last, for all the databases of one store. It is exact: it never
/// answers with a revision that a snapshot could already show to be replaced. For that, a commit drops its
/// documents *before* it writes, and nothing read from then until the commit is durable is kept.
class WinnerCache {
 public:
  using Key = uint64_t;
  static Key key_of(uint64_t space, std::string_view id);

  explicit WinnerCache(size_t max_bytes);
  ~WinnerCache();
  WinnerCache(const WinnerCache&) = delete;
  WinnerCache& operator=(const WinnerCache&) = delete;

  /// Any thread may call it. `load` runs on a miss, and must take a new snapshot.
  std::optional<Document> find(uint64_t space, std::string_view id,
                               FunctionRef<std::optional<Document>()> load);

  /// These two are for the committing thread. A commit that fails does not end its changes, because it may
  /// still come to light. The next one that succeeds does.
  void begin_changes(std::span<const Key> keys);
  void end_changes();

 private:
  struct Shard;

  const size_t shard_bytes_;
  std::unique_ptr<Shard[]> shards_;
  /// One bit for each shard that has changes under way.
  uint32_t changing_ = 0;
};

}  // namespace coppice
