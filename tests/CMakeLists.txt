find_package(Catch2 2.13 REQUIRED)

file(GLOB helper_sources CONFIGURE_DEPENDS helpers/*.cpp)
add_library(coppice_test_helpers STATIC ${helper_sources})
coppice_configure_target(coppice_test_helpers)
target_link_libraries(coppice_test_helpers PUBLIC Catch2::Catch2 coppice_support)
# Optimising Catch2's macros triples the build time, and speed is measured in bench/.
target_compile_options(coppice_test_helpers PUBLIC -O0)

# ThreadSanitizer holds a signal back until code that it has instrumented runs, which QuickJS's is not.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize=thread")
  set(test_filter "~[signals]")
endif()

# The program FOLDER_tests, which tests the library coppice_LIBRARY.
function(coppice_add_tests folder library)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources AND TARGET coppice_${library})
    add_executable(${folder}_tests ${sources})
    coppice_configure_target(${folder}_tests)
    target_link_libraries(${folder}_tests PRIVATE coppice_${library} coppice_test_helpers)
    add_test(NAME ${folder} COMMAND ${folder}_tests ${test_filter})
  endif()
endfunction()

foreach(folder support engine views database replicator http cluster)
  coppice_add_tests(${folder} ${folder})
endforeach()

if(TARGET cluster_tests)
  target_link_libraries(cluster_tests PRIVATE coppice_views)
  set_tests_properties(cluster PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: MONGODB_URL")
endif()

add_executable(list_routes node/harness/list_routes.cpp)
coppice_configure_target(list_routes)
target_link_libraries(list_routes PRIVATE coppice_http)

# These two replace parts of the system beneath the product, so each is a program of its own.
coppice_add_tests(simulation http)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  coppice_add_tests(disk database)
endif()

# The simulations' own code would otherwise take most of their time.
file(GLOB simulating simulation/*.cpp disk/*.cpp database/merge/simulation.cpp)
list(FILTER simulating EXCLUDE REGEX "_test.cpp$")
set_source_files_properties(${simulating} PROPERTIES COMPILE_OPTIONS -O2)
set_property(SOURCE simulation/server.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-access-control)
add_subdirectory(planted)

if(TARGET coppice_http)
  add_subdirectory(fuzz)
endif()
add_subdirectory(mobile)
