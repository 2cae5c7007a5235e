#include "views/reduce/decimal.hpp"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>

#include "support/json_writer.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

using Integer =
    boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

/// Sums of squares of doubles span fewer places than this.
constexpr int max_places = 2000;
/// JavaScript, too, writes numbers beyond these with an exponent.
constexpr int max_trailing_zeros = 20;
constexpr int max_leading_zeros = 6;

/// Multiplies by ten `times` over. False if that overflows.
template <class Small>
bool scale_up(Small& value, int32_t times) {
  for (; times > 0 && value != 0; --times) {
    if (__builtin_mul_overflow(value, 10, &value)) return false;
  }
  return true;
}

}  // namespace

struct Decimal::Big {
  Integer value;
};

Decimal::Decimal(JsonView number) {
  std::string_view text = number.text();
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  size_t end = 0;
  size_t point = std::string_view::npos;
  for (; end < text.size() && text[end] <= '9'; ++end) {
    if (text[end] == '.') point = end;
  }
  std::optional<int32_t> written = 0;
  if (end < text.size()) written = parse_integer<int32_t>(text.substr(end + (text[end + 1] == '+' ? 2 : 1)));
  if (!written || *written > max_places || *written < -max_places || end > max_places) {
    *this = Decimal(to_json(number.number()));
    return;
  }
  exponent_ = *written - static_cast<int32_t>(point < end ? end - point - 1 : 0);
  if (parse_small(text.substr(0, end))) {
    if (negative) small_ = -small_;
    return;
  }
  Integer value;
  for (const char digit : text.substr(0, end)) {
    if (digit != '.') value = value * 10 + (digit - '0');
  }
  assign({negative ? -value : value}, exponent_);
}

bool Decimal::parse_small(std::string_view digits) {
  if (digits.size() > 37) return false;
  for (const char digit : digits) {
    if (digit != '.') small_ = small_ * 10 + (digit - '0');
  }
  return true;
}

/// The value in units of ten to the `exponent`, which is at most its own.
Decimal::Big Decimal::widened(int32_t exponent) const {
  const Integer value = big_ ? big_->value : Integer(small_);
  return {exponent == exponent_ ? value : value * pow(Integer(10), exponent_ - exponent)};
}

void Decimal::assign(Big value, int32_t exponent) {
  big_ = std::make_shared<const Big>(std::move(value));
  exponent_ = exponent;
}

Decimal& Decimal::operator+=(const Decimal& other) {
  const int32_t exponent = std::min(exponent_, other.exponent_);
  Small left = small_;
  Small right = other.small_;
  if (!big_ && !other.big_ && scale_up(left, exponent_ - exponent) &&
      scale_up(right, other.exponent_ - exponent) && !__builtin_add_overflow(left, right, &left)) {
    small_ = left;
    exponent_ = exponent;
  } else {
    assign({widened(exponent).value + other.widened(exponent).value}, exponent);
  }
  return *this;
}

Decimal Decimal::operator*(const Decimal& other) const {
  Decimal product;
  product.exponent_ = exponent_ + other.exponent_;
  if (big_ || other.big_ || __builtin_mul_overflow(small_, other.small_, &product.small_)) {
    product.assign({widened(exponent_).value * other.widened(other.exponent_).value}, product.exponent_);
  }
  return product;
}

bool Decimal::operator<(const Decimal& other) const {
  const int32_t exponent = std::min(exponent_, other.exponent_);
  Small left = small_;
  Small right = other.small_;
  if (!big_ && !other.big_ && scale_up(left, exponent_ - exponent) &&
      scale_up(right, other.exponent_ - exponent)) {
    return left < right;
  }
  return widened(exponent).value < other.widened(exponent).value;
}

void Decimal::append_to(std::string& out) const {
  const bool is_short = !big_ && small_ >= INT64_MIN && small_ <= INT64_MAX;
  const std::string text = is_short ? concat(static_cast<int64_t>(small_)) : widened(exponent_).value.str();
  std::string_view digits = text;
  if (digits == "0") {
    out += '0';
    return;
  }
  if (digits.starts_with('-')) {
    out += '-';
    digits.remove_prefix(1);
  }
  int exponent = exponent_;
  for (; digits.ends_with('0'); ++exponent) digits.remove_suffix(1);
  const int before_point = static_cast<int>(digits.size()) + exponent;

  if (exponent > max_trailing_zeros || before_point < -max_leading_zeros) {
    out += concat(digits[0], digits.size() > 1 ? "." : "", digits.substr(1), 'e', before_point - 1);
  } else if (exponent >= 0) {
    out.append(digits).append(exponent, '0');
  } else if (before_point > 0) {
    out.append(digits.substr(0, before_point)).append(1, '.').append(digits.substr(before_point));
  } else {
    out.append("0.").append(-before_point, '0').append(digits);
  }
}

}  // namespace coppice
