#include "database/merge/text.hpp"

#include <git2/global.h>
#include <git2/merge.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/scope_exit.hpp"

namespace coppice {
namespace {

// At worst a diff's work grows with the square of the lines. This many keep that to a fraction of a second.
constexpr ptrdiff_t max_lines = 20'000;

git_merge_file_input as_input(const std::string& text) {
  return {.version = GIT_MERGE_FILE_INPUT_VERSION, .ptr = text.data(), .size = text.size()};
}

}  // namespace

std::optional<std::string> merge_lines(std::string base, std::string winner, std::string loser) {
  // Otherwise adding a line at the end would also change the one before it.
  for (std::string* text : {&base, &winner, &loser}) {
    *text += '\n';
    if (std::count(text->begin(), text->end(), '\n') > max_lines) return std::nullopt;
  }
  // Starting libgit2 takes milliseconds and megabytes, so only a program that merges text does.
  static const bool started = git_libgit2_init() > 0;
  const git_merge_file_input inputs[] = {as_input(base), as_input(winner), as_input(loser)};
  git_merge_file_result result{};
  const ScopeExit release([&] { git_merge_file_result_free(&result); });
  if (!started || git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], nullptr) != 0)
    throw Error("unknown_error", "libgit2 failed to merge a text.");
  if (!result.automergeable) return std::nullopt;
  return result.len == 0 ? std::string() : std::string(result.ptr, result.len - 1);
}

}  // namespace coppice
