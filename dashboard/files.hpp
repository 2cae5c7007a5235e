#pragma once

#include "http/dashboard_file.hpp"

namespace coppice {

/// Defined by the source that build.js writes.
http::DashboardFiles dashboard_files();

}  // namespace coppice
