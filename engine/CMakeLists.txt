find_package(Threads REQUIRED)
find_package(leveldb 1.23 REQUIRED)
find_package(ZLIB REQUIRED)

coppice_add_library(engine)
target_link_libraries(coppice_engine PUBLIC coppice_support PRIVATE leveldb::leveldb ZLIB::ZLIB)
