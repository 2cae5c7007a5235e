#pragma once

#include <functional>

#include "cli/formats/table.hpp"
#include "support/payload.hpp"

namespace coppice::cli {

enum class ListingFormat { table, csv, json_lines, json };

/// From "table", "csv", "jsonl" or "json".
ListingFormat listing_format(std::string_view name);

struct ListingOptions {
  ListingFormat format = ListingFormat::json_lines;
  /// For `json`: the member of an object that holds the array. With none, the array stands alone.
  std::string member;
  char separator = ',';
  bool byte_order_mark = false;
  /// Where it goes, unless to standard output. A table cannot.
  std::function<void(std::string_view)> output;
};

/// Writes any number of objects in constant memory. What it sends to a terminal is printable.
class Listing {
 public:
  explicit Listing(ListingOptions options);

  void add(JsonView object);
  /// For an object with attachments, which need not fit in memory.
  void add(Payload object);
  /// Without this the output is not complete, and JSON stays unclosed.
  void finish();
  uint64_t size() const { return size_; }

 private:
  bool is_tabular() const {
    return options_.format == ListingFormat::table || options_.format == ListingFormat::csv;
  }
  void begin_item();
  void end_item();
  void write(std::string_view text) const;

  const ListingOptions options_;
  uint64_t size_ = 0;
  Table table_;
  std::string pending_;
};

}  // namespace coppice::cli
