#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/store.hpp"

namespace coppice {

/// The right to do one piece of work, which other nodes then leave alone. It ends when this is destroyed, or
/// the node dies. A node that was only slow may lose it without knowing, so no data may depend on it.
class Claim {
 public:
  virtual ~Claim() = default;

  /// False once the node has been out of touch for so long that another may take over. It needs no I/O.
  virtual bool is_held() const = 0;
  /// Replaces what other nodes read about the work.
  virtual void describe(std::string_view note) = 0;
};

/// Storage that several processes, its nodes, use at once. Any thread may call any method. One that cannot
/// reach a majority of the storage's servers throws Error "service_unavailable".
///
/// A node's snapshots never go back in time. They show its own commits, those that it has been told of, and
/// whatever `read_latest` has found.
class Cluster {
 public:
  /// Hears of other nodes' commits. All is called on one thread, and may read. If it throws, a gap follows.
  class Listener {
   public:
    /// A database's counters, an entry of the catalog or a setting of the folder has changed, in commit
    /// order. No value means that the key was erased. That of a large setting comes empty.
    virtual void on_change(std::string_view key, std::optional<std::string_view> value) = 0;
    /// Word of some commits may have been lost, or a node has died with work undone.
    virtual void on_gap() = 0;
    /// Called now and then where word may take seconds to come.
    virtual void on_silence() = 0;

   protected:
    ~Listener() = default;
  };
  /// Destroying it stops the word.
  struct Following {
    virtual ~Following() = default;
  };

  virtual ~Cluster() = default;

  /// They must not outlive this.
  virtual std::unique_ptr<Store> open_documents() = 0;
  virtual std::unique_ptr<Store> open_indexes() = 0;

  /// Visits those of these keys of the documents store that exist, as of every commit that any node has
  /// acknowledged. From then on, snapshots show all such commits that wrote or locked one of the keys.
  virtual void read_latest(std::span<const std::string> keys,
                           FunctionRef<void(size_t index, std::string_view value)> visit) = 0;
  [[nodiscard]] virtual std::unique_ptr<Following> follow(Listener& listener) = 0;

  /// Null if another node has it. It must not outlive this.
  virtual std::unique_ptr<Claim> claim(std::string_view name, std::string_view note) = 0;
  struct Claimed {
    std::string note;
    bool by_this_node = false;
    uint64_t prompts = 0;
  };
  /// The claims of living nodes whose names start with `prefix`, by name.
  virtual std::map<std::string, Claimed, std::less<>> claims(std::string_view prefix) = 0;
  /// Takes a claim from whichever node has it, which learns so from `claims`. False if there was none.
  virtual bool revoke(std::string_view name) = 0;
  /// Likewise adds one to its `prompts`, which mean what the work makes of them.
  virtual bool prompt(std::string_view name) = 0;
};

}  // namespace coppice
