find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(RapidJSON REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle>=3.8 nettle<4)

coppice_add_library(support)
target_link_libraries(coppice_support PUBLIC Threads::Threads PRIVATE OpenSSL::Crypto PkgConfig::NETTLE ZLIB::ZLIB)
