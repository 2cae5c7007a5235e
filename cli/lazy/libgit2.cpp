// Only a merge of text needs libgit2.
#include <git2/global.h>
#include <git2/merge.h>
#include <git2/version.h>

#include "cli/lazy/library.hpp"

namespace {

constexpr const char* library = "libgit2.so." LIBGIT2_SOVERSION;
using Input = const git_merge_file_input*;

}  // namespace

// clang-format off
FORWARD(int, git_libgit2_init, (), ())
FORWARD(int, git_merge_file,
        (git_merge_file_result* out, Input base, Input ours, Input theirs, const git_merge_file_options* options),
        (out, base, ours, theirs, options))
FORWARD(void, git_merge_file_result_free, (git_merge_file_result* result), (result))
// clang-format on
