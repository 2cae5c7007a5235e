#pragma once

#include <string>
#include <string_view>

#include "support/file.hpp"

namespace coppice {

/// Whether `path` is a data folder already, which opening it would otherwise make it.
bool is_data_folder(const std::string& path);

/// Holds a data folder for this process alone, checks its format, and knows where things are in it.
class DataFolder {
 public:
  /// Creates the folder if need be. Throws Error "folder_in_use" or "unsupported_format".
  explicit DataFolder(const std::string& path);
  /// Stands in for one when everything is in memory. It has no path, and spools among the system's temporary
  /// files.
  DataFolder();

  const std::string& path() const { return path_; }
  const std::string& uuid() const { return uuid_; }
  const std::string& spool() const { return spool_; }
  std::string documents() const { return lock_ ? path_ + "/documents" : ""; }
  std::string attachments() const { return path_ + "/attachments"; }

  void describe_holder(std::string_view description);

 private:
  std::string path_;
  std::optional<File> lock_;
  std::string uuid_;
  std::string spool_;
};

}  // namespace coppice
