cmake_minimum_required(VERSION 3.25)
project(Coppice VERSION 0.1.0 LANGUAGES C CXX)

option(COPPICE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(COPPICE_BUILD_PROGRAM "Build the coppice program" ${PROJECT_IS_TOP_LEVEL})
option(COPPICE_BUILD_PEER "Build libcoppice_peer, which also serves other devices" ${PROJECT_IS_TOP_LEVEL})
option(COPPICE_BUILD_JVM "Build the JVM binding. The tests always do" OFF)
option(COPPICE_JAVASCRIPT "Run the JavaScript of design documents, with QuickJS" ON)
option(COPPICE_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(COPPICE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(CoppiceTargets)
# LevelDB's package needs this without finding it.
find_package(Threads REQUIRED)

# Each folder depends only on those before it.
foreach(folder support engine views database replicator)
  add_subdirectory(${folder})
endforeach()
if(COPPICE_BUILD_PROGRAM OR COPPICE_BUILD_PEER)
  add_subdirectory(http)
endif()
add_subdirectory(mobile)
if(COPPICE_BUILD_PROGRAM)
  add_subdirectory(cli)
endif()

if(COPPICE_INSTALL)
  add_subdirectory(packaging)
endif()

if(COPPICE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(bench/embedded)
  endif()
endif()
