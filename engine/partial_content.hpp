#pragma once

#include <memory>
#include <string>

#include "support/content.hpp"

namespace coppice {

class Engine;
struct Storage;

/// Names content that is on its way, by a hash of the database and user that it is for and a hash of their
/// own choosing. So nobody can add to, or learn of, another's.
struct PartialName {
  static PartialName of(std::string_view owner, std::string_view transfer);

  std::string bytes;
};

/// Content that arrives over any number of connections, processes and servers. It is spooled like any upload.
/// Only when a transfer breaks off, or is slow, does the part so far become a piece in the BlobStore, so a
/// transfer that goes well pays nothing. It vouches for no more than the order of the bytes: their hash is
/// checked when they are written. One thread at a time may use it.
class PartialContent {
 public:
  struct Kept {
    /// Leading bytes.
    uint64_t bytes = 0;
    /// A connection is still open for it here, and may yet hand over more.
    bool is_arriving = false;
  };
  /// It first keeps what an open transfer has brought, since a dead connection can go unnoticed for minutes.
  static Kept find(Engine& engine, const PartialName& name);

  /// Goes on at `offset` of `length` bytes. Throws Error "conflict" if fewer have been kept. With no engine,
  /// `offset` is 0, and nothing outlasts this object.
  PartialContent(Engine* engine, std::string spool_folder, PartialName name, uint64_t length,
                 uint64_t offset);
  ~PartialContent();
  PartialContent(const PartialContent&) = delete;
  PartialContent& operator=(const PartialContent&) = delete;

  /// With the bytes before `offset`.
  uint64_t size() const;
  /// This and `keep` throw Error "conflict" if the earlier pieces have been dropped meanwhile.
  void append(std::string_view bytes);
  /// Makes what has arrived durable.
  void keep();
  /// The whole content, whose pieces are then dropped. Throws Error "conflict" if one of them has gone.
  ContentPtr finish();
  /// Drops what has been kept.
  void discard();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Drops, in the background, the pieces of transfers that nobody has gone on with for a week.
void drop_stale_partials(Storage& storage);

}  // namespace coppice
