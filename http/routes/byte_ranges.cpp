#include "http/routes/byte_ranges.hpp"

#include <algorithm>

#include "support/multipart.hpp"

namespace coppice::http {
namespace {

/// A header with more is ignored, so that a short request cannot ask for one file many times over.
constexpr size_t max_ranges = 32;

struct ByteRange {
  uint64_t offset = 0;
  /// 0 if it lies outside the content.
  uint64_t length = 0;
};

/// "2-5", "2-" or "-5". Nothing if it is malformed.
std::optional<ByteRange> parse_range(std::string_view text, uint64_t size) {
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  const std::string_view last_text = text.substr(dash + 1);
  const std::optional<uint64_t> first = parse_integer(text.substr(0, dash));
  const std::optional<uint64_t> last = last_text.empty() && first ? UINT64_MAX : parse_integer(last_text);
  if (!last || (!first && dash > 0)) return std::nullopt;
  if (!first) return ByteRange{size - std::min(*last, size), std::min(*last, size)};
  if (*first >= size || *last < *first) return ByteRange{};
  return ByteRange{*first, std::min(*last, size - 1) - *first + 1};
}

/// None means the whole content.
std::vector<ByteRange> requested_ranges(const Request& request, uint64_t size, std::string_view etag) {
  constexpr std::string_view unit = "bytes=";
  const std::string_view header = request.header("Range").value_or("");
  if (!header.starts_with(unit) || header == "bytes=0-") return {};
  if (const auto condition = request.header("If-Range"); condition && *condition != concat('"', etag, '"'))
    return {};
  const std::vector<std::string_view> items = split(header.substr(unit.size()), ',');
  if (items.size() > max_ranges) return {};

  std::vector<ByteRange> ranges;
  for (const std::string_view item : items) {
    const std::optional<ByteRange> range = parse_range(trim(item), size);
    if (!range) return {};
    if (range->length > 0) ranges.push_back(*range);
  }
  if (ranges.empty()) throw Error("requested_range_not_satisfiable", "Requested range not satisfiable");
  return ranges;
}

std::string content_range(ByteRange range, uint64_t size) {
  return concat("bytes ", range.offset, '-', range.offset + range.length - 1, '/', size);
}

}  // namespace

Response ranged_reply(const Request& request, const ContentPtr& content, std::string_view content_type,
                      std::string_view etag) {
  const std::vector<ByteRange> ranges = requested_ranges(request, content->size(), etag);
  Payload body;
  if (ranges.empty()) {
    body.append(content);
    return Response::bytes(Status::ok, content_type, std::move(body));
  }
  if (ranges.size() == 1) {
    body.append(content, ranges.front().offset, ranges.front().length);
    return Response::bytes(Status::partial_content, content_type, std::move(body))
        .with_header("Content-Range", content_range(ranges.front(), content->size()));
  }
  MultipartWriter parts(body);
  for (const ByteRange range : ranges) {
    parts.begin_part(
        {{"Content-Type", content_type}, {"Content-Range", content_range(range, content->size())}});
    body.append(content, range.offset, range.length);
  }
  parts.finish();
  return Response::bytes(Status::partial_content, parts.content_type("byteranges"), std::move(body));
}

}  // namespace coppice::http
