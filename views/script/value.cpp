#include "views/script/value.hpp"

namespace coppice::script {

std::string_view Text::utf8(std::string& scratch) const {
  constexpr std::string_view replacement = "\xEF\xBF\xBD";
  std::string_view text = raw();
  // Surrogates are the three-byte sequences from ED A0 80 up.
  for (size_t at = text.find('\xED'); at != std::string_view::npos; at = text.find('\xED', at + 1)) {
    if (static_cast<unsigned char>(text[at + 1]) < 0xA0) continue;
    if (text.data() == data_) text = scratch.assign(text);
    replacement.copy(&scratch[at], replacement.size());
  }
  return text;
}

std::string Text::str() const {
  std::string scratch;
  return std::string(utf8(scratch));
}

}  // namespace coppice::script
