find_package(mongoc-1.0 1.23 REQUIRED)

coppice_add_library(cluster)
target_link_libraries(coppice_cluster PUBLIC coppice_engine mongo::mongoc_shared)
