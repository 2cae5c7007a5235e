include(GNUInstallDirs)

coppice_add_library(mobile EXCLUDE "^(include|jvm|peer)/")
target_link_libraries(coppice_mobile PUBLIC coppice_replicator)
set_source_files_properties(api/library.cpp PROPERTIES COMPILE_DEFINITIONS
  "COPPICE_VERSION=\"${PROJECT_VERSION}\";COPPICE_JAVASCRIPT=$<BOOL:${COPPICE_JAVASCRIPT}>")

# The shared library lib<name>, known to its users as Coppice::<name>. It has all of coppice.h.
function(coppice_add_shared_library name source)
  add_library(${name}_shared SHARED ${source})
  add_library(Coppice::${name} ALIAS ${name}_shared)
  coppice_configure_target(${name}_shared)
  coppice_fold_identical_code(${name}_shared)
  target_include_directories(${name}_shared INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                                      "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${name}_shared PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,coppice_mobile>")
  # nodelete, because the threads that run callbacks outlast every database.
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  target_link_options(${name}_shared PRIVATE "LINKER:--version-script=${exports}"
                                             "LINKER:--gc-sections,--as-needed,-z,nodelete" ${coppice_no_undefined})
  set_target_properties(${name}_shared PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name}
                                                  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                                  LINKER_LANGUAGE CXX LINK_DEPENDS "${exports}"
                                                  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                                                  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()

coppice_add_shared_library(coppice include/coppice.h)

# It stands in for libcoppice rather than beside it, so that a process has one copy of the engine.
if(COPPICE_BUILD_PEER)
  coppice_add_shared_library(coppice_peer peer/serve.cpp)
  target_link_libraries(coppice_peer_shared PRIVATE coppice_http)
endif()

if(COPPICE_BUILD_JVM OR (COPPICE_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING))
  add_subdirectory(jvm)
endif()
