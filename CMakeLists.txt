cmake_minimum_required(VERSION 3.25)
project(Coppice VERSION 0.1.0 LANGUAGES C CXX)

option(COPPICE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(COPPICE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(CoppiceTargets)
# LevelDB's package needs this without finding it.
find_package(Threads REQUIRED)

# Each folder depends only on those before it.
foreach(folder support engine views database replicator http cli)
  add_subdirectory(${folder})
endforeach()

if(COPPICE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
