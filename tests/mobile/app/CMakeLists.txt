# An app in C alone, which takes Coppice from the git repository COPPICE_GIT, or else as it is installed.
cmake_minimum_required(VERSION 3.25)
project(Ledger LANGUAGES C)

if(COPPICE_GIT)
  include(FetchContent)
  # The compiler then sees the same relative paths as in Coppice's own build, so ccache has every object.
  FetchContent_Declare(Coppice GIT_REPOSITORY "${COPPICE_GIT}" GIT_TAG main
                       SOURCE_DIR "${CMAKE_BINARY_DIR}/coppice" BINARY_DIR "${CMAKE_BINARY_DIR}/coppice/build"
                       PATCH_COMMAND "${CMAKE_COMMAND}" -E make_directory build)
  FetchContent_MakeAvailable(Coppice)
else()
  find_package(Coppice 0.1 REQUIRED)
endif()

add_executable(ledger ledger.c)
target_link_libraries(ledger PRIVATE Coppice::coppice)
