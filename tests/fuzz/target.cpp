#include "tests/fuzz/target.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice::fuzz {

std::vector<Target> all_targets() {
  return {revisions_target(), multipart_target(), selectors_target(),
          stream_target(),    records_target(),   routing_target()};
}

void require(bool holds, std::string_view law) {
  if (!holds) throw std::logic_error(concat("It does not hold that ", law));
}

bool accepts(std::initializer_list<std::string_view> refusals, FunctionRef<void()> parse) try {
  parse();
  return true;
} catch (const Error& error) {
  require(std::count(refusals.begin(), refusals.end(), error.name()) > 0,
          concat("bad input is refused by name: ", error.name(), ": ", error.what()));
  return false;
}

uint8_t take_choice(std::string_view& input) {
  if (input.empty()) return 0;
  return static_cast<uint8_t>(std::exchange(input, input.substr(1)).front());
}

void in_pieces(std::string_view bytes, size_t size, FunctionRef<void(std::string_view)> feed) {
  for (size_t at = 0; at < bytes.size(); at += size) {
    const std::string_view part = bytes.substr(at, size);
    const std::vector<char> piece(part.begin(), part.end());
    feed({piece.data(), piece.size()});
  }
}

std::vector<std::string> json_words_and(std::string_view text) {
  const std::string all = concat(
      R"(null true false [] {} "" ,"a":1 -1 0.5 1e308 1e-400 9007199254740992 9223372036854775807 )"
      R"(-9223372036854775808 18446744073709551615 \u0000 \ud83d\ude00 \ud800 \u0301 \\ "_id": "_rev": )"
      R"("_deleted":true, "_revisions": "start": "ids": "_attachments": "stub":true "follows":true "data": )"
      R"("revpos": "length": "digest": "encoding":"gzip" _design/ _local/ 0123456789abcdef0123456789abcdef )",
      text);
  const std::vector<std::string_view> words = split(all, ' ');
  return {words.begin(), words.end()};
}

const std::string& spool_folder() {
  static const TempFolder folder;
  return folder.path();
}

}  // namespace coppice::fuzz
