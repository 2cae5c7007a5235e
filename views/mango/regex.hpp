#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace coppice::mango {

/// While it lives, this thread's searches share one allowance for backtracking. Without one each has its own,
/// which a thousand patterns, or an array of a million strings, would multiply.
class RegexAllowance {
 public:
  RegexAllowance();
  ~RegexAllowance();
  RegexAllowance(const RegexAllowance&) = delete;
  RegexAllowance& operator=(const RegexAllowance&) = delete;

 private:
  uint64_t bytes_left_;
  uint64_t* outer_;
};

/// A Perl-compatible pattern. As in CouchDB it works on bytes, unless it starts with `(*UTF8)`.
/// Any thread may search.
class Regex {
 public:
  /// Throws Error "bad_arg".
  explicit Regex(std::string_view pattern);

  /// Throws Error "regex_too_costly" if the work outgrows the text.
  bool is_found_in(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace coppice::mango
