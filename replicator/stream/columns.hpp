#pragma once

#include <string>
#include <string_view>

#include "support/bytes.hpp"

// zstd gives one code to all the bytes that lie together, so ids, hashes, prose and JSON's own punctuation
// each cost more when they are mixed. A block therefore keeps the first three in columns of their own, in the
// order in which its records use them. docs/stream-protocol.md specifies it.
namespace coppice::replication {

struct ColumnWriter {
  void put_id(std::string& record, std::string_view id);
  /// `json` is in normal form.
  void put_json(std::string& record, std::string_view json);

  size_t size() const { return prose.size() + packed.size() + hashes.size(); }

  /// Long strings.
  std::string prose;
  /// The 16 bytes of each id or string that spells them in hex.
  std::string packed;
  /// Of revisions.
  std::string hashes;
};

/// It refers to the block's bytes, and throws as ByteReader does.
struct ColumnReader {
  std::string take_id(ByteReader& record);
  /// Replaces `json`, which is yet to be checked.
  void take_json(ByteReader& record, std::string& json);

  bool empty() const { return prose.empty() && packed.empty() && hashes.empty(); }

  ByteReader prose{{}};
  ByteReader packed{{}};
  ByteReader hashes{{}};
};

}  // namespace coppice::replication
