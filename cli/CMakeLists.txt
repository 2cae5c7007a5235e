find_package(CLI11 2.1 REQUIRED)
find_package(CURL REQUIRED)
find_package(spdlog 1.10 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(Iconv REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBGIT2 REQUIRED IMPORTED_TARGET libgit2)

file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS *.cpp)
if(NOT LINUX)
  list(FILTER sources EXCLUDE REGEX "^lazy/")
endif()
if(NOT COPPICE_CLUSTER)
  list(REMOVE_ITEM sources lazy/libmongoc.cpp)
endif()
add_executable(coppice ${sources})
coppice_configure_target(coppice)
coppice_optimise_cold_sources_for_size(coppice)
target_compile_definitions(coppice PRIVATE COPPICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(coppice PRIVATE coppice_http coppice_dashboard CLI11::CLI11 spdlog::spdlog ICU::uc Iconv::Iconv
                                      ${CSV_LIBRARY})
get_property(copies_for_speed GLOBAL PROPERTY COPPICE_COPIES_FOR_SPEED)
target_link_libraries(coppice PRIVATE ${copies_for_speed})
if(COPPICE_CLUSTER)
  target_link_libraries(coppice PRIVATE coppice_cluster)
  set_source_files_properties(serve.cpp PROPERTIES COMPILE_DEFINITIONS COPPICE_CLUSTER)
endif()
if(LINUX)
  # See lazy/library.hpp.
  target_link_libraries(coppice PRIVATE CURL::libcurl PkgConfig::LIBGIT2 ${CMAKE_DL_LIBS})
  target_link_options(coppice PRIVATE LINKER:--as-needed LINKER:--gc-sections)
endif()
set_target_properties(coppice PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# The program writes its own manual page and completions, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET coppice POST_BUILD
                     COMMAND coppice help --man > coppice.1
                     COMMAND coppice completions bash > coppice.bash
                     COMMAND coppice completions zsh > _coppice
                     COMMAND coppice completions fish > coppice.fish
                     BYPRODUCTS coppice.1 coppice.bash _coppice coppice.fish)
  include(GNUInstallDirs)
  set(made "${CMAKE_CURRENT_BINARY_DIR}")
  set(share "${CMAKE_INSTALL_DATADIR}")
  install(FILES "${made}/coppice.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES "${made}/coppice.bash" DESTINATION "${share}/bash-completion/completions" RENAME coppice)
  install(FILES "${made}/_coppice" DESTINATION "${share}/zsh/site-functions")
  install(FILES "${made}/coppice.fish" DESTINATION "${share}/fish/vendor_completions.d")
endif()
