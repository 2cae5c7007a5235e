#pragma once

#include <cstdint>
#include <string>

// Times are seconds since 1970. Text is in UTC, whatever the locale.
namespace coppice {

int64_t current_time();

/// "Sun, 06 Nov 1994 08:49:37 GMT"
std::string http_date(int64_t time);
/// "1994-11-06T08:49:37Z"
std::string iso_date(int64_t time);

}  // namespace coppice
