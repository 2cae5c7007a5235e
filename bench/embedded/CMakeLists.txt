find_package(SQLite3 REQUIRED)

add_executable(embedded_bench main.cpp footprint.cpp rates.cpp)
coppice_configure_target(embedded_bench)
target_link_libraries(embedded_bench PRIVATE Coppice::coppice SQLite::SQLite3 Threads::Threads)
set_target_properties(embedded_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
