find_package(Catch2 2.13 REQUIRED)

file(GLOB helper_sources CONFIGURE_DEPENDS helpers/*.cpp)
add_library(coppice_test_helpers STATIC ${helper_sources})
coppice_configure_target(coppice_test_helpers)
target_link_libraries(coppice_test_helpers PUBLIC Catch2::Catch2 coppice_support)
# Optimising Catch2's macros triples the build time, and speed is measured in bench/.
target_compile_options(coppice_test_helpers PUBLIC -O0)

# One test program for each folder of the product.
foreach(folder support engine views database replicator http cluster)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources AND TARGET coppice_${folder})
    add_executable(${folder}_tests ${sources})
    coppice_configure_target(${folder}_tests)
    target_link_libraries(${folder}_tests PRIVATE coppice_${folder} coppice_test_helpers)
    add_test(NAME ${folder} COMMAND ${folder}_tests)
  endif()
endforeach()

if(TARGET cluster_tests)
  target_link_libraries(cluster_tests PRIVATE coppice_views)
  set_tests_properties(cluster PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: MONGODB_URL")
endif()

add_executable(list_routes node/harness/list_routes.cpp)
coppice_configure_target(list_routes)
target_link_libraries(list_routes PRIVATE coppice_http)

# The power-cut tests put their own file system beneath LevelDB.
find_package(leveldb 1.23 REQUIRED)
if(TARGET engine_tests)
  target_link_libraries(engine_tests PRIVATE leveldb::leveldb)
endif()

# The simulation's own checks would otherwise take most of its time.
set_source_files_properties(database/merge/simulation.cpp PROPERTIES COMPILE_OPTIONS -O2)

if(TARGET coppice_http)
  add_subdirectory(fuzz)
endif()
add_subdirectory(mobile)
