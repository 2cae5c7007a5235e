#include "database/sequence_text.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// CouchDB's sequences end in base64url, and ours in hex. Both are longer than this.
constexpr std::string_view instance_characters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr size_t min_instance_length = 8;

}  // namespace

uint64_t parse_sequence_text(std::string_view since, std::string_view instance, uint64_t latest) {
  if (since.empty() || since == "0") return 0;
  if (since == "now") return latest;
  // Event sources, and clients that encode every parameter as JSON, send the quotes back.
  if (since.size() > 2 && since.front() == '"' && since.back() == '"')
    since = since.substr(1, since.size() - 2);

  const size_t hyphen = since.find('-');
  const std::optional<uint64_t> number = parse_integer(since.substr(0, hyphen));
  const std::string_view origin = hyphen == std::string_view::npos ? "" : since.substr(hyphen + 1);
  if (number && origin == instance) return *number <= latest ? *number : 0;
  if (!number || origin.size() < min_instance_length ||
      origin.find_first_not_of(instance_characters) != std::string_view::npos) {
    throw bad_request("Malformed sequence supplied in 'since' parameter.");
  }
  return 0;
}

}  // namespace coppice
