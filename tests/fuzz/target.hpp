#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/function_ref.hpp"

// The parsers that take bytes from outside, each with the laws that hold whatever it is given. libFuzzer
// drives them in `scripts/fuzz`, and seeded mutations do in every run of the tests.
namespace coppice::fuzz {

struct Target {
  std::string_view name;
  /// Any exception is a fault.
  void (*run)(std::string_view input);
  /// Sound inputs, which between them use every feature.
  std::vector<std::string> (*seeds)();
  /// Words to splice in.
  std::vector<std::string> words;
};

Target revisions_target();
Target multipart_target();
Target selectors_target();
Target stream_target();
Target records_target();
Target routing_target();
std::vector<Target> all_targets();

/// Throws std::logic_error unless it holds.
void require(bool holds, std::string_view law);

/// Runs `parse`, which may throw an Error of one of these names. Returns whether it did not.
bool accepts(std::initializer_list<std::string_view> refusals, FunctionRef<void()> parse);

/// Cuts off the first byte, by which an input chooses among a target's ways. 0 if there is none.
uint8_t take_choice(std::string_view& input);

/// Passes on `bytes` in pieces of `size`, each a copy, so that a sanitizer sees a read past one.
void in_pieces(std::string_view bytes, size_t size, FunctionRef<void(std::string_view)> feed);

/// The words of `text`, with those of JSON and of documents.
std::vector<std::string> json_words_and(std::string_view text);

/// A folder for large attachments, removed at exit.
const std::string& spool_folder();

}  // namespace coppice::fuzz
