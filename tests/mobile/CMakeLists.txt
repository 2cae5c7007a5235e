find_package(Boost 1.81 REQUIRED COMPONENTS json)

# These see only what an app sees. Two databases in one process sync through the peer library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mobile_tests ${sources})
coppice_configure_target(mobile_tests)
target_link_libraries(mobile_tests PRIVATE Coppice::coppice_peer Boost::json coppice_test_helpers)
add_test(NAME mobile COMMAND mobile_tests)

# tests/node/embedding.test.js runs these.
add_executable(ledger_c "${PROJECT_SOURCE_DIR}/examples/embedded/ledger.c")
target_link_libraries(ledger_c PRIVATE Coppice::coppice)
target_compile_options(ledger_c PRIVATE -Wall -Wextra -pedantic-errors)
add_executable(ledger_cpp "${PROJECT_SOURCE_DIR}/examples/embedded/ledger.cpp")
target_link_libraries(ledger_cpp PRIVATE Coppice::coppice Boost::json)
target_compile_options(ledger_cpp PRIVATE -Wall -Wextra -O0)
set_target_properties(ledger_c ledger_cpp PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17
                                                     COMPILE_WARNING_AS_ERROR ${COPPICE_WARNINGS_AS_ERRORS})
