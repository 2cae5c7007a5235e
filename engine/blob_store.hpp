#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "support/content.hpp"

namespace coppice {

class Store;
class Transaction;

/// Attachments up to this size are values in the Store, where they share the commit's fsync. Larger ones
/// would be rewritten by each of its compactions, so they are blobs.
inline constexpr uint64_t max_inline_attachment_bytes = uint64_t{32} << 10;

/// Durable bytes that have no name yet. They are dropped unless published.
class StagedBlob {
 public:
  virtual ~StagedBlob() = default;
};

/// Large attachments, by database and by our own hash of their content. Any thread may call any method.
class BlobStore {
 public:
  struct Publication {
    std::string name;
    StagedBlob* blob;
  };

  virtual ~BlobStore() = default;

  /// The slow half of storing, done before the commit so that other writers do not wait for it.
  virtual std::unique_ptr<StagedBlob> stage(const Content& content) = 0;
  /// The quick half. The names are durable when it returns.
  virtual void publish(uint64_t space, std::span<const Publication> blobs) = 0;
  /// Publishes what a commit adds. A store whose names are rows changes them, unused ones too, in the commit.
  virtual void commit(Transaction& /*transaction*/, uint64_t space, std::span<const Publication> added,
                      std::span<const std::string> /*unused*/) {
    if (!added.empty()) publish(space, added);
  }

  virtual ContentPtr open(uint64_t space, std::string_view name, uint64_t size) = 0;
  virtual std::vector<std::string> list(uint64_t space) = 0;
  virtual void remove(uint64_t space, std::string_view name) = 0;
  virtual void remove_all(uint64_t space) = 0;
};

/// One file for each blob, below `folder`. `spool_folder` must be on the same file system.
std::unique_ptr<BlobStore> open_file_blob_store(std::string folder, std::string spool_folder);
std::unique_ptr<BlobStore> open_memory_blob_store();
/// Rows of a cluster's documents store.
std::unique_ptr<BlobStore> open_shared_blob_store(std::unique_ptr<Store> documents);

}  // namespace coppice
