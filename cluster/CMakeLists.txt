find_package(mongoc-1.0 1.23 REQUIRED)

coppice_add_library(cluster)
target_link_libraries(coppice_cluster PUBLIC coppice_engine mongo::mongoc_shared)
# A smart pointer to a bson_t drops its alignment attribute, which is harmless: libbson allocates them all.
target_compile_options(coppice_cluster PRIVATE -Wno-ignored-attributes)
