#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>

#include "engine/blob_store.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// A file is the content, and then a checksum for each page of it, so a range is verified at its own cost.
constexpr size_t page_bytes = 4096;
constexpr size_t checksum_bytes = 4;
constexpr size_t pages_per_read = 32;

uint64_t pages_in(uint64_t bytes) { return (bytes + page_bytes - 1) / page_bytes; }
uint64_t checksums_size(uint64_t content_size) { return pages_in(content_size) * checksum_bytes; }

/// `bytes` begins at the start of a page.
void append_checksums(std::string& out, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += page_bytes) {
    const std::string_view page = bytes.substr(at, page_bytes);
    const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(page.data()), page.size());
    for (size_t index = 0; index < checksum_bytes; ++index) out += static_cast<char>(crc >> (8 * index));
  }
}

class VerifiedContent final : public Content {
 public:
  VerifiedContent(std::string path, uint64_t size)
      : file_(file_content(std::move(path), size + checksums_size(size))), size_(size) {}

  uint64_t size() const override { return size_; }

  void read(uint64_t offset, size_t length, std::string& out) const override {
    const size_t lead = offset % page_bytes;
    const uint64_t first = offset - lead;
    const size_t covered = std::min<uint64_t>(size_ - first, pages_in(lead + length) * page_bytes);
    const size_t start = out.size();
    try {
      file_->read(first, covered, out);
      verify(first, std::string_view(out).substr(start));
    } catch (...) {
      out.resize(start);
      throw;
    }
    out.resize(start + lead + length);
    out.erase(start, lead);
  }

 private:
  void verify(uint64_t offset, std::string_view pages) const {
    std::string found;
    append_checksums(found, pages);
    std::string stored;
    file_->read(size_ + checksums_size(offset), found.size(), stored);
    if (found == stored) return;
    throw corruption(concat("The attachment's file is damaged: ",
                            std::filesystem::path(file_->file_path()).filename().native()));
  }

  const ContentPtr file_;
  const uint64_t size_;
};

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
    const std::string& path = staged->path.str();
    std::error_code unknown;
    // One that has grown was staged before.
    const bool is_linked = source.starts_with(spool_folder_) &&
                           std::filesystem::file_size(source, unknown) == content.size() &&
                           ::link(source.c_str(), path.c_str()) == 0;
    File file = is_linked ? File::open_to_append(path) : File::create(path);
    std::string checksums;
    std::string pages;
    for (uint64_t offset = 0; offset < content.size(); offset += pages.size()) {
      pages.clear();
      content.read(offset, std::min<uint64_t>(pages_per_read * page_bytes, content.size() - offset), pages);
      append_checksums(checksums, pages);
      if (!is_linked) file.append(pages);
    }
    file.append(checksums);
    file.sync();
    return staged;
  }

  void publish(uint64_t space, std::span<const Publication> blobs) override {
    create_folders_durably(folder_of(space));
    for (const Publication& blob : blobs)
      static_cast<StagedFile*>(blob.blob)->path.move_to(path_of(space, blob.name));
    File::open(folder_of(space)).sync();
  }

  ContentPtr open(uint64_t space, std::string_view name, uint64_t size) override {
    return std::make_shared<VerifiedContent>(path_of(space, name), size);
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
