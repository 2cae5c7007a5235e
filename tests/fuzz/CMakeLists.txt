file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(coppice_fuzz_targets STATIC ${sources})
coppice_configure_target(coppice_fuzz_targets)
target_link_libraries(coppice_fuzz_targets PUBLIC coppice_http coppice_test_helpers)

add_executable(fuzz_tests drivers/seeded_test.cpp)
coppice_configure_target(fuzz_tests)
target_link_libraries(fuzz_tests PRIVATE coppice_fuzz_targets)
add_test(NAME fuzz COMMAND fuzz_tests)

# Every build compiles it, but only one that has libFuzzer's instrumentation can link it.
add_library(fuzzer_driver OBJECT drivers/libfuzzer.cpp)
coppice_configure_target(fuzzer_driver)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "fuzzer")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzer_driver coppice_fuzz_targets)
  # Before the helpers, which have a `main` too.
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
