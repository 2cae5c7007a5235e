#pragma once

#include <functional>

#include "replicator/protocol/messages.hpp"
#include "replicator/stream/blocks.hpp"
#include "replicator/stream/columns.hpp"

// The records of a stream, which serves alike as a request, a reply or a file.
namespace coppice::replication {

/// A JSON object that says what the records around it are for; revisions by name; or one whole revision.
using Record = std::variant<Json, Revisions, Parcel>;

class StreamWriter {
 public:
  /// Gets the stream a block at a time, so an attachment of any size passes through in constant memory.
  using Sink = std::function<void(std::string_view)>;
  explicit StreamWriter(Sink sink) : sink_(std::move(sink)) {}

  void write(JsonView message);
  void write(const Revisions& revisions);
  void write(const Parcel& parcel);

  /// Passes on everything written so far, or else a heartbeat.
  void flush();
  /// Writes the end mark, and flushes.
  void finish();
  /// Of the blocks passed on so far, before compression.
  uint64_t plain_bytes() const { return plain_bytes_; }

 private:
  std::string& begin_record(uint8_t type);

  Sink sink_;
  /// Of the block that is being filled.
  std::string records_;
  ColumnWriter columns_;
  uint64_t blocks_ = 0;
  uint64_t plain_bytes_ = 0;
  bool started_ = false;
};

/// Takes a stream from outside, so it checks all that a document's JSON form would be checked for.
class StreamReader {
 public:
  struct Options {
    /// See ContentWriter.
    std::string spool_folder;
    /// Of the whole stream, once inflated.
    uint64_t max_bytes = UINT64_MAX;
    /// Only counts whole revisions, without parsing their bodies or giving them.
    bool skims = false;
  };
  explicit StreamReader(Options options) : options_(std::move(options)) {}
  StreamReader(const StreamReader&) = delete;
  StreamReader& operator=(const StreamReader&) = delete;

  void feed(std::string_view bytes) { blocks_.feed(bytes); }
  /// Nothing if the next record has not all arrived, or at the end. Throws Error "bad_request", "too_large",
  /// or what parse_document throws; the reader must not be used afterwards.
  std::optional<Record> next();
  /// Whether `next` has reached the end mark. A stream without one was cut off.
  bool is_finished() const { return finished_; }
  uint64_t inflated_bytes() const { return inflated_; }
  /// Replaces `max_bytes`, for a stream that may go on for ever.
  void allow_further(uint64_t bytes) { options_.max_bytes = inflated_ + bytes; }
  uint64_t parcel_count() const { return parcel_count_; }

 private:
  bool load_block();
  std::optional<Record> read_record(ByteReader& reader);
  Parcel read_parcel(ByteReader& reader);
  std::optional<Record> continue_parcel();

  Options options_;
  BlockReader blocks_;
  std::string block_;
  size_t read_ = 0;
  ColumnReader columns_;
  std::string json_;
  uint64_t block_count_ = 0;
  uint64_t inflated_ = 0;
  uint64_t parcel_count_ = 0;
  bool finished_ = false;

  /// A parcel whose attachments are still arriving, the one that is, and its bytes so far.
  std::optional<Parcel> parcel_;
  size_t attachment_ = 0;
  std::optional<ContentWriter> content_;
};

}  // namespace coppice::replication
