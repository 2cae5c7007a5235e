# Defines QuickJS::QuickJS. Debian's libquickjs and conda-forge's quickjs both keep their files in
# folders named quickjs. scripts/build puts the second in .deps/quickjs when there is no first.
set(quickjs_fallback "${PROJECT_SOURCE_DIR}/.deps/quickjs")
find_path(QuickJS_INCLUDE_DIR quickjs.h PATHS "${quickjs_fallback}/include" PATH_SUFFIXES quickjs)
find_library(QuickJS_LIBRARY quickjs PATHS "${quickjs_fallback}/lib" PATH_SUFFIXES quickjs)
mark_as_advanced(QuickJS_INCLUDE_DIR QuickJS_LIBRARY)

if(NOT QuickJS_INCLUDE_DIR OR NOT QuickJS_LIBRARY)
  # The leading space keeps CMake from wrapping the line.
  message(FATAL_ERROR " QuickJS is missing: install libquickjs, add conda-forge's quickjs to CMAKE_PREFIX_PATH, or set COPPICE_JAVASCRIPT=OFF.")
endif()
set(QuickJS_FOUND TRUE)

if(NOT TARGET QuickJS::QuickJS)
  find_package(Threads REQUIRED)
  add_library(QuickJS::QuickJS UNKNOWN IMPORTED)
  set_target_properties(QuickJS::QuickJS PROPERTIES IMPORTED_LOCATION "${QuickJS_LIBRARY}"
                                                    INTERFACE_INCLUDE_DIRECTORIES "${QuickJS_INCLUDE_DIR}"
                                                    INTERFACE_LINK_LIBRARIES "m;Threads::Threads")
endif()
