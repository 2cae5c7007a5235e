find_package(OpenSSL 3 REQUIRED)

coppice_add_library(database)
target_link_libraries(coppice_database PUBLIC coppice_views PRIVATE OpenSSL::Crypto)
