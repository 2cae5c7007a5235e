#include "views/mango/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::mango {
namespace {

// A search may take steps in proportion to its text. For more, the searches of one document share
// this many, some tens of milliseconds.
constexpr uint64_t shared_steps = 2'000'000;
constexpr uint64_t steps_per_byte = 50;
// Running along the text costs far less than a step for each byte.
constexpr uint64_t bytes_per_step = 16;
// For the backtracking of one search. Each thread keeps what it has needed.
constexpr uint32_t heap_limit_kib = 16 << 10;

// PCRE2's match limit starts afresh at each position of the text, so it does not bound a search. We count
// steps through callouts instead.
struct Budget {
  uint64_t bytes_left;
  size_t position = 0;
};

int spend_step(pcre2_callout_block* block, void* data) {
  Budget& budget = *static_cast<Budget*>(data);
  const size_t position = block->current_position;
  const uint64_t cost = bytes_per_step + (position > budget.position ? position - budget.position : 0);
  if (cost > budget.bytes_left) return PCRE2_ERROR_CALLOUT;
  budget = {budget.bytes_left - cost, position};
  return 0;
}

/// What is left of the innermost RegexAllowance, in bytes.
thread_local uint64_t* shared_bytes_left = nullptr;

struct Workspace {
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};

  Workspace() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_set_heap_limit(context.get(), heap_limit_kib);
  }
};

PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

}  // namespace

RegexAllowance::RegexAllowance()
    : bytes_left_(shared_steps * bytes_per_step), outer_(std::exchange(shared_bytes_left, &bytes_left_)) {}

RegexAllowance::~RegexAllowance() { shared_bytes_left = outer_; }

Regex::Regex(std::string_view pattern) {
  int failure = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(code_units(pattern), pattern.size(), PCRE2_AUTO_CALLOUT | PCRE2_NEVER_BACKSLASH_C,
                            &failure, &offset, nullptr),
              pcre2_code_free);
  if (code_) return;
  std::array<char, 256> message{};
  pcre2_get_error_message(failure, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  throw Error("bad_arg", concat("Bad argument for operator $regex: ", message.data(), " at offset ", offset));
}

bool Regex::is_found_in(std::string_view text) const {
  thread_local const Workspace workspace;
  const uint64_t shared = shared_bytes_left ? *shared_bytes_left : shared_steps * bytes_per_step;
  const uint64_t own_steps = steps_per_byte * (text.size() + 1);
  Budget budget{shared + own_steps * bytes_per_step};
  pcre2_set_callout(workspace.context.get(), spend_step, &budget);
  const int result = pcre2_match(code_.get(), code_units(text), text.size(), 0, 0, workspace.data.get(),
                                 workspace.context.get());
  if (shared_bytes_left) *shared_bytes_left = std::min(shared, budget.bytes_left);
  if (result >= PCRE2_ERROR_NOMATCH) return result >= 0;
  throw Error("regex_too_costly", "A $regex backtracks too much. Anchor it, or avoid nested repetition.");
}

}  // namespace coppice::mango
