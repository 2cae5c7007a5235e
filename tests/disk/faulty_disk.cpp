// The fortified headers define some of the calls below inline.
#undef _FORTIFY_SOURCE

#include "tests/disk/faulty_disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <filesystem>
#include <mutex>

#include "support/file.hpp"
#include "support/function_ref.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

namespace fs = std::filesystem;

constexpr size_t sector_bytes = 512;

std::recursive_mutex disk_mutex;
std::atomic<FaultyDisk::State*> watching = nullptr;

std::string link_to(int descriptor) { return concat("/proc/self/fd/", descriptor); }

/// Empty if nothing is watched, which saves asking.
std::string path_of(int descriptor) {
  std::error_code closed;
  return watching ? fs::read_symlink(link_to(descriptor), closed).native() : "";
}

/// A file or folder, under whatever names. It is held open, so that it can be read after it has been removed,
/// and so that no other gets its number.
struct Inode {
  using Entries = std::map<std::string, Inode*>;

  ~Inode() { ::close(descriptor); }

  int descriptor = -1;
  bool is_folder = false;
  size_t synced_bytes = 0;
  Entries synced_entries;
};

}  // namespace

struct FaultyDisk::State {
  Inode& inode_at(const std::string& path) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    Inode& inode = inodes[status.st_ino];
    if (inode.descriptor < 0) inode.descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    inode.is_folder = S_ISDIR(status.st_mode);
    return inode;
  }

  Inode::Entries entries_of(const Inode& inode) {
    Inode::Entries entries;
    std::error_code removed;
    for (const auto& entry : fs::directory_iterator(link_to(inode.descriptor), removed))
      entries[entry.path().filename()] = &inode_at(entry.path());
    return entries;
  }

  void sync(int descriptor) {
    Inode& inode = inode_at(link_to(descriptor));
    if (inode.is_folder) {
      inode.synced_entries = entries_of(inode);
    } else {
      inode.synced_bytes = fs::file_size(link_to(descriptor));
    }
  }

  void add_survivors(const Inode& inode, const std::string& prefix, Loss loss, std::mt19937_64& random,
                     FolderImage& image) {
    Inode::Entries now = entries_of(inode);
    Inode::Entries synced = inode.synced_entries;
    for (const auto& [name, ignored] : now) synced.try_emplace(name);
    for (const auto& [name, old] : synced) {
      const Inode* const entry =
          loss == Loss::all || (loss == Loss::some && random() % 2 == 0) ? old : now[name];
      if (!entry) continue;
      if (entry->is_folder) {
        image[prefix + name + '/'];
        add_survivors(*entry, prefix + name + '/', loss, random, image);
      } else {
        image[prefix + name] = surviving_bytes(*entry, loss, random);
      }
    }
  }

  static std::string surviving_bytes(const Inode& file, Loss loss, std::mt19937_64& random) {
    std::string bytes = read_file(link_to(file.descriptor));
    const size_t synced = std::min(file.synced_bytes, bytes.size());
    if (loss == Loss::all) bytes.resize(synced);
    if (loss != Loss::some) return bytes;
    if (random() % 2 == 0) bytes.resize(synced + random() % (bytes.size() - synced + 1));
    const uint64_t holes_in_eight = random() % 2 == 0 ? 0 : 1 + random() % 8;
    for (size_t at = synced, end = 0; at < bytes.size(); at = end) {
      end = std::min(bytes.size(), (at / sector_bytes + 1) * sector_bytes);
      if (random() % 8 < holes_in_eight) bytes.replace(at, end - at, end - at, '\0');
    }
    return bytes;
  }

  std::string folder;
  std::map<ino_t, Inode> inodes;
  Hook hook;
};

FaultyDisk::FaultyDisk(const std::string& folder) : state_(new State{.folder = fs::canonical(folder)}) {
  watching = state_.get();
}

FaultyDisk::~FaultyDisk() {
  const std::lock_guard lock(disk_mutex);
  watching = nullptr;
}

void FaultyDisk::set_hook(Hook hook) {
  const std::lock_guard lock(disk_mutex);
  state_->hook = std::move(hook);
}

FolderImage FaultyDisk::cut_power(Loss loss, std::mt19937_64& random) {
  const std::lock_guard lock(disk_mutex);
  FolderImage image;
  state_->add_survivors(state_->inode_at(state_->folder), "", loss, random, image);
  return image;
}

FolderImage read_image(const std::string& folder) {
  FolderImage image;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    entry.is_directory() ? image[name + '/'] : image[name] = read_file(entry.path());
  }
  return image;
}

void write_image(const FolderImage& image, const std::string& folder) {
  for (const auto& [name, bytes] : image) {
    if (name.ends_with('/')) {
      fs::create_directory(concat(folder, '/', name));
    } else {
      File::create(concat(folder, '/', name)).append(bytes);
    }
  }
}

namespace {

using Call = FaultyDisk::Call;

/// `perform` gets the disk if the path is on it, and whether the call is to fail.
long intercept(Call call, const std::string& path,
               FunctionRef<long(FaultyDisk::State*, bool fails)> perform) {
  const std::lock_guard lock(disk_mutex);
  FaultyDisk::State* const disk = watching;
  if (!disk || !path.starts_with(disk->folder)) return perform(nullptr, false);
  const int code = disk->hook ? disk->hook(call, path) : 0;
  const long result = perform(disk, code != 0);
  if (code == 0) return result;
  errno = code;
  return -1;
}

template <class... Arguments>
int pass_on(Call call, const std::string& path, long number, Arguments... arguments) {
  return static_cast<int>(intercept(call, path, [&](FaultyDisk::State* /*disk*/, bool fails) {
    return fails ? -1 : ::syscall(number, arguments...);
  }));
}

}  // namespace
}  // namespace coppice

using coppice::Call;
using coppice::FaultyDisk;
using coppice::intercept;
using coppice::pass_on;
using coppice::path_of;

// These take the place of the C library's, for shared libraries too.
#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) {
  if (!(flags & O_CREAT)) return static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, flags));
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  // Opening a file that exists changes nothing, and needs no room.
  const bool changes = (flags & O_TRUNC) || ::access(path, F_OK) != 0;
  return pass_on(Call::create, changes ? path : "", SYS_openat, AT_FDCWD, path, flags, mode);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  return intercept(Call::write, path_of(descriptor), [&](FaultyDisk::State* /*disk*/, bool fails) {
    return ::syscall(SYS_write, descriptor, bytes, fails ? count / 2 : count);
  });
}

int fsync(int descriptor) {
  return static_cast<int>(
      intercept(Call::sync, path_of(descriptor), [&](FaultyDisk::State* disk, bool fails) {
        if (disk && !fails) disk->sync(descriptor);
        return 0;
      }));
}

int fdatasync(int descriptor) { return fsync(descriptor); }

int rename(const char* from, const char* to) noexcept {
  return pass_on(Call::rename, to, SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int link(const char* from, const char* to) noexcept {
  return pass_on(Call::link, to, SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int mkdir(const char* path, mode_t mode) noexcept {
  return pass_on(Call::make_folder, path, SYS_mkdirat, AT_FDCWD, path, mode);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  return pass_on(Call::remove, name[0] == '/' ? name : path_of(folder) + '/' + name, SYS_unlinkat, folder,
                 name, flags);
}

int unlink(const char* path) noexcept { return unlinkat(AT_FDCWD, path, 0); }

int remove(const char* path) noexcept {
  std::error_code absent;
  return unlinkat(AT_FDCWD, path, std::filesystem::is_directory(path, absent) ? AT_REMOVEDIR : 0);
}
}
#pragma GCC visibility pop
