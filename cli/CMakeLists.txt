find_package(CLI11 2.1 REQUIRED)
find_package(spdlog 1.10 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(coppice ${sources})
coppice_configure_target(coppice)
target_compile_definitions(coppice PRIVATE COPPICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(coppice PRIVATE coppice_http CLI11::CLI11 spdlog::spdlog)
set_target_properties(coppice PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
