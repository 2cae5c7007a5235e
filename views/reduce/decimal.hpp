#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "support/json.hpp"

namespace coppice {

/// A number as it is written in decimal, with exact arithmetic: 0.1 + 0.2 is 0.3, and a sum is the same in
/// any order. Up to about 37 significant digits need no allocation.
class Decimal {
 public:
  /// Zero.
  Decimal() = default;
  /// `number` must be a JSON number. One with thousands of digits or places is rounded to a double.
  explicit Decimal(JsonView number);

  Decimal& operator+=(const Decimal& other);
  Decimal operator*(const Decimal& other) const;
  bool operator<(const Decimal& other) const;

  /// As a JSON number. Equal values give equal text.
  void append_to(std::string& out) const;

 private:
  __extension__ using Small = __int128;
  struct Big;

  bool parse_small(std::string_view digits);
  Big widened(int32_t exponent) const;
  void assign(Big value, int32_t exponent);

  /// The value is `big_` if that is set, or else `small_`, times ten to the `exponent_`.
  Small small_ = 0;
  std::shared_ptr<const Big> big_;
  int32_t exponent_ = 0;
};

}  // namespace coppice
