#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "support/function_ref.hpp"

// LevelDB's logs and manifests, which share a format. Its own reader cannot tell a write that a power cut
// tore from damage: it refuses a last record that has a hole, and silently ends at one whose length is wrong.
namespace coppice {

struct LogSurvey {
  /// Where the last record before any trouble ends.
  size_t sound_bytes = 0;
  /// False if all that follows is one write that never wholly reached the disk. One flipped bit is never
  /// taken for that.
  bool is_damaged = false;
};

/// Visits every whole record in order, also past damage.
LogSurvey read_leveldb_log(std::string_view file, FunctionRef<void(std::string_view record)> visit);

/// LevelDB's fixed-width numbers. `bytes` has at most eight.
inline uint64_t little_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t index = bytes.size(); index-- > 0;) number = number << 8 | static_cast<uint8_t>(bytes[index]);
  return number;
}

/// A record of a log: the sequence of its first change, how many there are, and those.
struct LoggedBatch {
  explicit LoggedBatch(std::string_view record)
      : sequence(little_endian(record.substr(0, 8))),
        count(little_endian(record.substr(std::min<size_t>(record.size(), 8), 4))),
        changes(record.substr(std::min<size_t>(record.size(), 12))) {}

  uint64_t sequence;
  uint64_t count;
  std::string_view changes;
};

}  // namespace coppice
