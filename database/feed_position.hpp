#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace coppice {

/// How far a reader has come in each of the logs that make up a feed, by a name that no other log has. A
/// Coppice database is one log. A CouchDB database has one for each copy of each shard, and mixes their rows
/// differently for every request, so only these numbers can be compared.
using FeedPosition = std::map<std::string, uint64_t, std::less<>>;

/// Reads a sequence of Coppice, or of CouchDB 2 or 3. Anything else gives no logs, which is the beginning.
FeedPosition parse_feed_position(std::string_view sequence);

}  // namespace coppice
