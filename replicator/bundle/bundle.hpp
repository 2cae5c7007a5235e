#pragma once

#include <mutex>
#include <span>

#include "replicator/stream/codec.hpp"
#include "support/file.hpp"

// A bundle is a stream in a file: a heading, whole revisions, and a closing message.
// docs/stream-protocol.md specifies it.
namespace coppice::replication {

inline constexpr std::string_view bundle_extension = ".coppice";

/// What a bundle says of itself.
struct BundleSummary {
  std::string database;
  /// The source's sequences between which it was made. `since` is missing for the beginning.
  Json since;
  Json last_seq;
  uint64_t revisions = 0;
};

/// Checks every block of the file, without parsing the documents. Throws Error "damaged_bundle",
/// "unsupported_format" or "io_error".
BundleSummary verify_bundle(const std::string& path);
/// From the heading alone. Throws the same.
std::string bundled_database_name(const std::string& path);

/// Reads a bundle from start to end, in constant memory. It throws as verify_bundle does.
class BundleReader {
 public:
  BundleReader(std::string path, StreamReader::Options options);

  /// Nothing once the bundle has ended as it should. A revision may be followed by one that replaces it.
  std::optional<Parcel> next();
  /// Whole only once `next` has given nothing.
  const BundleSummary& summary() const { return summary_; }

 private:
  std::optional<Record> next_record();
  void close(JsonView closing);
  Error damaged(std::string_view why) const;

  std::string path_;
  File file_;
  uint64_t offset_ = 0;
  StreamReader reader_;
  std::string id_;
  BundleSummary summary_;
  bool closed_ = false;
};

/// A bundle that is being written beside its path, which only `commit` touches. Any thread may call any
/// method.
class BundleDraft {
 public:
  /// Throws Error "io_error" if the folder cannot be written to.
  BundleDraft(std::string path, std::string database, Json since);

  /// Drops whatever has been added.
  void restart();
  /// Each must have its whole history and its attachments' bytes. After a failure, only `restart` works.
  void add(std::span<const Parcel> parcels);
  /// Puts the bundle in its place, durably, if the replication that filled it completed and passed over
  /// nothing. Returns whether it did.
  bool commit(const Status& replication);

 private:
  std::string folder() const;
  void require_sound() const;

  const std::string path_;
  const std::string database_;
  const Json since_;

  std::mutex mutex_;
  std::string id_;
  std::optional<TemporaryPath> draft_;
  std::optional<File> file_;
  std::optional<StreamWriter> writer_;
  uint64_t revisions_ = 0;
  bool is_sound_ = false;
};

}  // namespace coppice::replication
