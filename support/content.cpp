#include "support/content.hpp"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <optional>

#include "support/error.hpp"
#include "support/file.hpp"

namespace coppice {
namespace {

/// Reads and writes of this size spread the cost of a system call, and stay in the processor's cache.
constexpr size_t chunk_bytes = size_t{128} << 10;

class MemoryContent : public Content {
 public:
  explicit MemoryContent(std::string bytes) : bytes_(std::move(bytes)) {}

  uint64_t size() const override { return bytes_.size(); }
  void read(uint64_t offset, size_t length, std::string& out) const override {
    out.append(bytes_, offset, length);
  }

 private:
  std::string bytes_;
};

/// Holds a descriptor only between its first read and its last, since a batch may name thousands of files.
class FileContent : public Content {
 public:
  FileContent(std::string path, uint64_t size) : path_(std::move(path)), size_(size) {}

  uint64_t size() const override { return size_; }
  std::string_view file_path() const override { return path_; }

  void read(uint64_t offset, size_t length, std::string& out) const override {
    const std::lock_guard lock(mutex_);
    if (!file_) file_ = open();
    file_->read(offset, length, out);
    if (offset + length == size_) file_.reset();
  }

 private:
  File open() const {
    try {
      return File::open(path_);
    } catch (const Error& error) {
      if (::access(path_.c_str(), F_OK) == 0) throw;
      throw Error("file_removed", error.reason());
    }
  }

  std::string path_;
  uint64_t size_;
  mutable std::mutex mutex_;
  mutable std::optional<File> file_;
};

class SpooledContent : public FileContent {
 public:
  SpooledContent(TemporaryPath path, uint64_t size)
      : FileContent(path.str(), size), owned_(std::move(path)) {}

 private:
  TemporaryPath owned_;
};

}  // namespace

std::string Content::read_all() const {
  std::string bytes;
  read(0, size(), bytes);
  return bytes;
}

void Content::for_each_chunk(FunctionRef<void(std::string_view)> visit) const {
  std::string chunk;
  for (uint64_t offset = 0; offset < size(); offset += chunk.size()) {
    chunk.clear();
    read(offset, std::min<uint64_t>(chunk_bytes, size() - offset), chunk);
    visit(chunk);
  }
}

ContentPtr memory_content(std::string bytes) { return std::make_shared<MemoryContent>(std::move(bytes)); }

ContentPtr file_content(std::string path, uint64_t size) {
  return std::make_shared<FileContent>(std::move(path), size);
}

struct ContentWriter::State {
  std::string spool_folder;
  std::string unwritten;
  uint64_t size = 0;
  std::optional<TemporaryPath> path;
  std::optional<File> file;

  void write(std::string_view bytes) {
    if (!file) file = File::create(path.emplace(spool_folder).str());
    file->append(unwritten);
    file->append(bytes);
    unwritten.clear();
  }
};

ContentWriter::ContentWriter(std::string spool_folder) : state_(std::make_unique<State>()) {
  state_->spool_folder = std::move(spool_folder);
}

ContentWriter::~ContentWriter() = default;
ContentWriter::ContentWriter(ContentWriter&&) noexcept = default;
ContentWriter& ContentWriter::operator=(ContentWriter&&) noexcept = default;

void ContentWriter::append(std::string_view bytes) {
  state_->size += bytes.size();
  if (state_->unwritten.size() + bytes.size() < chunk_bytes) {
    state_->unwritten += bytes;
  } else {
    state_->write(bytes);
  }
}

uint64_t ContentWriter::size() const { return state_->size; }

ContentPtr ContentWriter::finish() {
  if (!state_->path) return memory_content(std::move(state_->unwritten));
  state_->write({});
  state_->file.reset();
  return std::make_shared<SpooledContent>(std::move(*state_->path), state_->size);
}

}  // namespace coppice
