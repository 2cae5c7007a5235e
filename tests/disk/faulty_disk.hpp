#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>

namespace coppice {

/// A folder's contents, by relative path. Folders end in a slash.
using FolderImage = std::map<std::string, std::string>;
FolderImage read_image(const std::string& folder);
void write_image(const FolderImage& image, const std::string& folder);

/// Watches all that this process does to one empty folder, at the system calls: so beneath LevelDB's Env, the
/// attachment store and the indexes alike. It can fail any call, and knows what a power cut would leave.
/// There is one at a time. In a program that links it, no sync reaches the real disk.
class FaultyDisk {
 public:
  enum class Call { create, write, sync, rename, link, remove, make_folder };
  /// Runs before each call, on its thread, and one at a time. It returns 0, or the errno to fail with. A
  /// write that fails writes half.
  using Hook = std::function<int(Call, const std::string& path)>;

  enum class Loss {
    /// As after kill -9.
    none,
    /// Of what was written, created, renamed or removed since its file or folder was last synced.
    all,
    /// Any of that, in any order. Files may end anywhere after their last sync, and have holes.
    some,
  };

  explicit FaultyDisk(const std::string& folder);
  ~FaultyDisk();

  void set_hook(Hook hook);
  /// What would be found if the power went now. A hook may call it.
  FolderImage cut_power(Loss loss, std::mt19937_64& random);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace coppice
