#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace coppice {

class ByteReader;
class JsonWriter;

/// A revision's name, such as "3-917fa23": its generation, which counts the edits that led to it, and
/// a hash. Ids order as in CouchDB: by generation, then by the hash's bytes, where 32 hex digits stand
/// for the 16 bytes that they spell. Any other hash is kept as text.
class RevId {
 public:
  /// No revision.
  RevId() = default;
  RevId(uint64_t generation, std::string_view hash);
  /// Takes the first 16 bytes of `digest`.
  static RevId from_digest(uint64_t generation, std::string_view digest);
  /// Throws Error "bad_request".
  static RevId parse(std::string_view text);

  bool empty() const { return form_ == Form::none; }
  uint64_t generation() const { return generation_; }
  /// The 16 bytes that from_digest takes, or empty for a hash that is kept as text.
  std::string_view digest() const { return form_ == Form::packed ? hash_bytes() : std::string_view(); }

  std::string str() const;
  void append_to(std::string& out) const;
  void write_json(JsonWriter& writer) const;
  /// The hash alone, as `_revisions` lists it.
  void write_hash_json(JsonWriter& writer) const;

  void encode(std::string& out) const;
  static RevId decode(ByteReader& reader);

  std::strong_ordering operator<=>(const RevId& other) const;
  bool operator==(const RevId& other) const {
    return generation_ == other.generation_ && form_ == other.form_ && hash_bytes() == other.hash_bytes();
  }

  struct Hash {
    size_t operator()(const RevId& rev) const noexcept;
  };

 private:
  enum class Form : uint8_t { none, packed, text };

  std::string_view hash_bytes() const {
    return text_ ? std::string_view(*text_) : std::string_view(packed_.data(), packed_.size());
  }

  uint64_t generation_ = 0;
  std::array<char, 16> packed_{};
  std::shared_ptr<const std::string> text_;
  Form form_ = Form::none;
};

}  // namespace coppice
