#include <unistd.h>

#include <filesystem>

#include "engine/blob_store.hpp"
#include "support/encoding.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

struct StagedFile : StagedBlob {
  explicit StagedFile(const std::string& folder) : path(folder) {}
  TemporaryPath path;
};

class FileBlobStore : public BlobStore {
 public:
  FileBlobStore(std::string folder, std::string spool_folder)
      : folder_(std::move(folder)), spool_folder_(std::move(spool_folder)) {}

  std::unique_ptr<StagedBlob> stage(const Content& content) override {
    auto staged = std::make_unique<StagedFile>(spool_folder_);
    // A file elsewhere is copied even where it could be linked: a backup must not share its original's
    // blocks.
    const std::string source(content.file_path());
    if (source.starts_with(spool_folder_) && ::link(source.c_str(), staged->path.str().c_str()) == 0) {
      File::open(staged->path.str()).sync();
    } else {
      File file = File::create(staged->path.str());
      content.for_each_chunk([&](std::string_view chunk) { file.append(chunk); });
      file.sync();
    }
    return staged;
  }

  void publish(uint64_t space, std::span<const Publication> blobs) override {
    create_folders_durably(folder_of(space));
    for (const Publication& blob : blobs)
      static_cast<StagedFile*>(blob.blob)->path.move_to(path_of(space, blob.name));
    File::open(folder_of(space)).sync();
  }

  ContentPtr open(uint64_t space, std::string_view name, uint64_t size) override {
    return file_content(path_of(space, name), size);
  }

  std::vector<std::string> list(uint64_t space) override {
    std::vector<std::string> names;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder_of(space), absent)) {
      if (auto name = from_hex(entry.path().filename().native())) names.push_back(std::move(*name));
    }
    return names;
  }

  void remove(uint64_t space, std::string_view name) override {
    std::filesystem::remove(path_of(space, name));
  }

  void remove_all(uint64_t space) override { std::filesystem::remove_all(folder_of(space)); }

 private:
  std::string folder_of(uint64_t space) const { return concat(folder_, '/', space); }
  std::string path_of(uint64_t space, std::string_view name) const {
    return concat(folder_of(space), '/', to_hex(name));
  }

  const std::string folder_;
  const std::string spool_folder_;
};

}  // namespace

std::unique_ptr<BlobStore> open_file_blob_store(std::string folder, std::string spool_folder) {
  return std::make_unique<FileBlobStore>(std::move(folder), std::move(spool_folder));
}

}  // namespace coppice
