#include "tests/helpers/temp_folder.hpp"

#include <filesystem>

#include "support/random.hpp"

namespace coppice {

TempFolder::TempFolder() : path_(std::filesystem::temp_directory_path() / ("coppice-test-" + random_uuid())) {
  std::filesystem::create_directories(path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace coppice
