#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "support/json.hpp"

namespace coppice::cli {

/// A record is held in memory, several times over while it is parsed. This is room for the largest document
/// with 90 MB of attachments in base64.
inline constexpr size_t max_record_bytes = size_t{128} << 20;

enum class JsonLayout {
  /// One record to a line, so that a broken one spoils no other.
  lines,
  /// Records one after another, or in arrays, spaced in any way.
  values,
  /// Objects that hold the records in `docs`, `rows` or `results`.
  envelope,
};

/// Whether CouchDB's requests or replies have this beside their records.
bool is_envelope_member(std::string_view name);

/// How a file that starts with `head` is laid out.
JsonLayout layout_of(std::string_view head);

/// Finds the records in JSON of any length that arrives in pieces. It does not check their syntax.
class JsonSplitter {
 public:
  struct Piece {
    /// Empty if it is longer than max_record_bytes.
    std::string_view text;
    uint64_t line = 0;
    /// The envelope's member that it is, or is an element of.
    std::string_view member;
    /// False for the envelope's other members, such as `total_rows`.
    bool is_record = true;
  };
  using Visitor = std::function<void(const Piece&)>;

  JsonSplitter(JsonLayout layout, Visitor visit) : layout_(layout), visit_(std::move(visit)) {}

  void feed(std::string_view bytes);
  /// False if the text ends inside a record, array or envelope.
  bool finish();
  /// Where the latest piece starts.
  uint64_t line() const { return piece_line_; }

 private:
  size_t take_line(std::string_view bytes);
  void take_punctuation(char character);
  size_t take_value(std::string_view bytes);
  size_t take_string(std::string_view bytes, size_t at);
  bool starts_value(char character) const;
  void keep(std::string_view part);
  void end_piece(std::string_view last_part);

  const JsonLayout layout_;
  const Visitor visit_;
  uint64_t line_ = 1;
  uint64_t piece_line_ = 1;
  bool in_envelope_ = false;
  bool in_array_ = false;
  /// The envelope's member whose value is next, or being read.
  std::optional<std::string> member_;

  bool in_value_ = false;
  bool in_string_ = false;
  bool is_escaped_ = false;
  size_t depth_ = 0;
  /// The part of a piece that came in earlier calls.
  std::string held_;
  bool is_too_long_ = false;
};

}  // namespace coppice::cli
