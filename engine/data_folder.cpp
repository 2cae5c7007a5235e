#include "engine/data_folder.hpp"

#include <unistd.h>

#include <filesystem>

#include "support/error.hpp"
#include "support/json_writer.hpp"
#include "support/log.hpp"
#include "support/random.hpp"

namespace coppice {
namespace {

constexpr int64_t format_version = 1;

Error unsupported_format(std::string reason) { return {"unsupported_format", std::move(reason)}; }

std::string real_path(const std::string& path) {
  if (path.empty()) throw bad_request("The data folder's path is empty.");
  create_folders_durably(path);
  return std::filesystem::canonical(path);
}

/// The lock belongs to the file itself, so it holds within one process too, however the path was spelled.
File take_lock(const std::string& folder) {
  const std::string path = folder + "/coppice.lock";
  if (std::optional<File> lock = File::try_lock(path)) return std::move(*lock);
  const std::string holder = read_file(path);
  throw Error("folder_in_use", concat("The data folder ", folder, " is in use by ",
                                      holder.empty() ? "another program" : holder, '.'));
}

std::string create_marker(const std::string& folder, const std::string& marker) {
  // We empty some of these, so never take over somebody else's.
  for (const char* const name : {"documents", "indexes", "attachments", "spool"}) {
    if (!std::filesystem::exists(concat(folder, '/', name))) continue;
    throw unsupported_format(
        concat(folder, " is not a Coppice data folder: it holds \"", name, "\" but no coppice.json."));
  }
  std::string uuid = random_uuid();
  replace_file_durably(marker, json_object({{"format", format_version}, {"uuid", uuid}}).text() + "\n");
  return uuid;
}

std::string read_uuid(const std::string& folder) {
  const std::string marker = folder + "/coppice.json";
  if (!std::filesystem::exists(marker)) return create_marker(folder, marker);

  const Json json = Json::try_parse(read_file(marker)).value_or(Json());
  const int64_t format = json["format"].integer().value_or(0);
  if (format > format_version) {
    throw unsupported_format(concat("The data folder ", folder, " has format ", format,
                                    ", and this version of Coppice reads up to ", format_version,
                                    ". Use a newer Coppice."));
  }
  if (format < 1 || !json["uuid"].is_string())
    throw corruption(marker + " is damaged: it needs a format and a uuid.");
  return json["uuid"].string();
}

std::string system_temporary_folder() {
  std::error_code missing;
  const std::string folder = std::filesystem::temp_directory_path(missing);
  return missing ? "/tmp" : folder;
}

}  // namespace

bool is_data_folder(const std::string& path) { return std::filesystem::exists(path + "/coppice.json"); }

DataFolder::DataFolder(const std::string& path)
    : path_(real_path(path)), lock_(take_lock(path_)), uuid_(read_uuid(path_)), spool_(path_ + "/spool") {
  describe_holder("a program");
  create_folders_durably(spool_);
  for (const auto& leftover : std::filesystem::directory_iterator(spool_))
    std::filesystem::remove_all(leftover);
}

DataFolder::DataFolder() : uuid_(random_uuid()), spool_(system_temporary_folder()) {}

void DataFolder::describe_holder(std::string_view description) {
  try {
    if (lock_) lock_->overwrite(concat(description, " (process ", ::getpid(), ')'));
  } catch (const Error& error) {
    write_log(LogLevel::warning, "The lock file does not name its holder: " + error.reason());
  }
}

}  // namespace coppice
