find_package(Boost 1.81 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv>=1.44)

coppice_add_library(http)
target_compile_definitions(coppice_http PRIVATE COPPICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(coppice_http PUBLIC coppice_replicator
                                   PRIVATE Boost::headers OpenSSL::SSL PkgConfig::libuv ZLIB::ZLIB)
