#pragma once

#include "database/changes.hpp"
#include "support/digest.hpp"

// Two replicas are compared by the sums of their documents' hashes, over ever narrower ranges of the hashes
// of their ids. docs/stream-protocol.md specifies it.
namespace coppice {

/// One document's leaves, tombstones included.
struct Leaves {
  std::string id;
  /// In ascending order.
  std::vector<RevId> revs;

  /// Sorts the revisions.
  static Leaves of(std::string id, std::vector<RevId> revs);
  static Leaves of(Change change);
};

/// Any salt gives other hashes, so documents cannot be made to collide in advance.
class LeafHasher {
 public:
  explicit LeafHasher(std::string salt) : salt_(std::move(salt)) {}

  /// The 48 bits that place a document in a range.
  uint64_t place(std::string_view id);
  std::array<uint64_t, 2> hash(const Leaves& leaves);

 private:
  std::string salt_;
  std::string text_;
  Hasher hasher_{DigestKind::sha256};
};

struct DigestQuery {
  /// As many as JSON's numbers can hold anywhere, rounded down.
  static constexpr unsigned place_bits = 48;
  /// These keep a reply within a few megabytes.
  static constexpr size_t max_parts = size_t{1} << 16;
  static constexpr size_t max_listed = 100'000;

  /// Throws Error "bad_request".
  static DigestQuery parse(JsonView json);
  void write_json(JsonWriter& writer) const;

  std::string salt;
  /// Each range is the documents whose places start with these `bits` bits. In ascending order.
  unsigned bits = 0;
  std::vector<uint64_t> ranges = {0};
  /// Sum up each range in parts, told apart by this many more bits. With 0, list its documents instead.
  unsigned split = 0;
};

/// Reads the whole feed once. Gives `{"parts": [[count, digest], …]}`, or `{"documents": [[id, revs], …]}`.
/// A document that changes meanwhile may count twice. Throws what ChangesCursor throws, or Error "too_large".
Json digest_leaves(const Database& database, const DigestQuery& query);

}  // namespace coppice
