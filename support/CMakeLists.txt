find_package(OpenSSL 3 REQUIRED)
find_package(RapidJSON REQUIRED)
find_package(ZLIB REQUIRED)

coppice_add_library(support)
target_link_libraries(coppice_support PUBLIC Threads::Threads PRIVATE OpenSSL::Crypto ZLIB::ZLIB)
