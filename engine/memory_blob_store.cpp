#include <map>
#include <mutex>

#include "engine/blob_store.hpp"
#include "support/error.hpp"

namespace coppice {
namespace {

struct StagedBytes : StagedBlob {
  explicit StagedBytes(const Content& original) : content(memory_content(original.read_all())) {}
  ContentPtr content;
};

class MemoryBlobStore : public BlobStore {
 public:
  std::unique_ptr<StagedBlob> stage(const Content& content) override {
    return std::make_unique<StagedBytes>(content);
  }

  void publish(uint64_t space, std::span<const Publication> blobs) override {
    const std::lock_guard lock(mutex_);
    for (const Publication& blob : blobs)
      spaces_[space][blob.name] = static_cast<StagedBytes*>(blob.blob)->content;
  }

  ContentPtr open(uint64_t space, std::string_view name, uint64_t /*size*/) override {
    const std::lock_guard lock(mutex_);
    const auto& blobs = spaces_[space];
    const auto found = blobs.find(std::string(name));
    if (found == blobs.end()) throw not_found("The attachment has been removed.");
    return found->second;
  }

  std::vector<std::string> list(uint64_t space) override {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    for (const auto& [name, content] : spaces_[space]) names.push_back(name);
    return names;
  }

  void remove(uint64_t space, std::string_view name) override {
    const std::lock_guard lock(mutex_);
    spaces_[space].erase(std::string(name));
  }

  void remove_all(uint64_t space) override {
    const std::lock_guard lock(mutex_);
    spaces_.erase(space);
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::map<std::string, ContentPtr>> spaces_;
};

}  // namespace

std::unique_ptr<BlobStore> open_memory_blob_store() { return std::make_unique<MemoryBlobStore>(); }

}  // namespace coppice
