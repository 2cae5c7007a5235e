#include "cli/lazy/library.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "cli/command.hpp"

namespace coppice::cli {

void* find_in_library(const char* library, const char* function) {
  void* const loaded = dlopen(library, RTLD_NOW);
  void* const found = loaded == nullptr ? nullptr : dlsym(loaded, function);
  if (found != nullptr) return found;
  // The callers are C functions, which cannot throw.
  std::fprintf(stderr, "coppice: cannot load %s: %s\n", library, dlerror());
  std::_Exit(static_cast<int>(Exit::failure));
}

}  // namespace coppice::cli
