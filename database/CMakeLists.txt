find_package(PkgConfig REQUIRED)
# For its three-way merge of text.
pkg_check_modules(LIBGIT2 REQUIRED IMPORTED_TARGET libgit2)

coppice_add_library(database)
target_link_libraries(coppice_database PUBLIC coppice_views PRIVATE PkgConfig::LIBGIT2)
