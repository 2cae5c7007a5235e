#include "cli/formats/listing.hpp"

#include "cli/terminal.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

/// A pipe holds this much.
constexpr size_t write_bytes = size_t{64} << 10;

}  // namespace

ListingFormat listing_format(std::string_view name) {
  if (name == "table") return ListingFormat::table;
  if (name == "csv") return ListingFormat::csv;
  return name == "json" ? ListingFormat::json : ListingFormat::json_lines;
}

Listing::Listing(ListingOptions options) : options_(std::move(options)) {
  if (options_.format == ListingFormat::json)
    pending_ = options_.member.empty() ? "[" : concat("{\"", options_.member, "\":[");
}

void Listing::add(JsonView object) {
  begin_item();
  if (is_tabular()) return table_.add(object);
  pending_ += object.text();
  end_item();
}

void Listing::add(Payload object) {
  if (is_tabular()) return add(JsonView::trusted(object.read_all()));
  begin_item();
  while (object.size() > 0) {
    object.read(pending_, write_bytes);
    if (pending_.size() >= write_bytes) write(std::exchange(pending_, {}));
  }
  end_item();
}

void Listing::finish() {
  if (options_.format == ListingFormat::table) return table_.print();
  if (options_.format == ListingFormat::csv) {
    if (options_.byte_order_mark) write("\uFEFF");
    return table_.write_csv(options_.separator, [&](std::string_view text) { write(text); });
  }
  if (options_.format == ListingFormat::json) pending_ += options_.member.empty() ? "\n]\n" : "\n]}\n";
  write(pending_);
}

void Listing::begin_item() {
  if (options_.format == ListingFormat::json) pending_ += size_ == 0 ? "\n" : ",\n";
  ++size_;
}

void Listing::end_item() {
  if (options_.format == ListingFormat::json_lines) pending_ += '\n';
  if (pending_.size() < write_bytes) return;
  write(pending_);
  pending_.clear();
}

void Listing::write(std::string_view text) const {
  if (options_.output) return options_.output(text);
  if (!output_is_terminal()) return print(text);
  std::string shown;
  for (const std::string_view line : split(text, '\n')) shown += printable(line) + '\n';
  shown.pop_back();
  print(shown);
}

}  // namespace coppice::cli
