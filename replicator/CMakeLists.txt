find_package(CURL 7.85 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(REPLICATOR_LIBRARIES REQUIRED IMPORTED_TARGET libuv libzstd)

coppice_add_library(replicator)
target_link_libraries(coppice_replicator PUBLIC coppice_database
                                         PRIVATE CURL::libcurl PkgConfig::REPLICATOR_LIBRARIES)
