#pragma once

#include <span>
#include <string_view>

namespace coppice::http {

/// A file under /_utils/. Its bytes are constants of the program, which take no memory until they are asked
/// for.
struct DashboardFile {
  std::string_view name;
  std::string_view content_type;
  std::string_view etag;
  std::string_view gzipped;
};

using DashboardFiles = std::span<const DashboardFile>;

}  // namespace coppice::http
