# Most of our code runs once for a request or a batch, and the time goes to LevelDB, the kernel and a few files of
# ours. Optimising the rest for size takes a third off the library and off the time to build it. These are the
# files in which `perf` finds the benchmark spending its time, as far as the library's 3 MB allow.
set(coppice_hot_sources
  "support/(bytes|encoding|json.*|text)"
  "engine/(document_json|known_ids|records|rev_id|rev_tree|store|winner_cache)"
  "views/(index/page_cache|script/lazy_object)"
  "http/(context|dispatcher|feed|request|response|router|routes/(changes|documents|row_stream)|transport/.*)"
  "cli/formats/.*")

# The next hottest. The library has no room for these, so the program gets copies of its own.
set(coppice_warm_sources
  "support/key_order"
  "engine/(committer|database_transaction|document|document_reader|document_store|leveldb_store|pending_write)"
  "engine/(revision_ids|access/(access_gate|access_index|document_access))"
  "views/script/(conversion|functions|runtime|sandbox)"
  "views/mango/(condition_match|field_path|selector)"
  "database/(access/access_rule|merge/rules)"
  "views/(collation|index/(index_reader|mapped_rows|page|sorted_edits|tree_update)|reduce/(arithmetic|decimal))"
  "database/(batched_cursor|changes|database_read|find_source|view_cursors)"
  "replicator/stream/(codec|columns)")

# One pattern at a time, since CMake allows each only nine groups.
function(coppice_is_listed result path)
  set(${result} FALSE PARENT_SCOPE)
  foreach(pattern IN LISTS ARGN)
    if(path MATCHES "^${pattern}\\.cpp$")
      set(${result} TRUE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(coppice_optimise_cold_sources_for_size target)
  # A sanitizer's build chooses its own level.
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
    return()
  endif()
  set(options -Os)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    # g++ would copy strings with `rep movsb`, which is slow to start.
    list(APPEND options -mstringop-strategy=libcall)
  endif()
  set(for_size "$<AND:$<CONFIG:Release,RelWithDebInfo>,$<NOT:$<BOOL:$<TARGET_PROPERTY:COPPICE_FOR_SPEED>>>>")
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    coppice_is_listed(is_hot "${folder}/${source}" ${coppice_hot_sources})
    coppice_is_listed(is_warm "${folder}/${source}" ${coppice_warm_sources})
    if(NOT is_hot)
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS "$<${for_size}:${options}>")
    endif()
    if(is_warm)
      list(APPEND warm_sources ${source})
    endif()
  endforeach()
  if(warm_sources)
    coppice_add_copies_for_speed(${target} ${warm_sources})
  endif()
endfunction()

# A linker takes nothing from a static library that these objects already define.
function(coppice_add_copies_for_speed library)
  set(copies ${library}_for_speed)
  add_library(${copies} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${copies} PROPERTIES COPPICE_FOR_SPEED ON EXPORT_COMPILE_COMMANDS OFF
                                             POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
  coppice_configure_target(${copies})
  # The library checks the same sources, and knows which include paths are the system's.
  set_target_properties(${copies} PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
  foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
    set_property(TARGET ${copies} PROPERTY ${property} "$<TARGET_PROPERTY:${library},${property}>")
  endforeach()
  set_property(GLOBAL APPEND PROPERTY COPPICE_COPIES_FOR_SPEED ${copies})
endfunction()

# Many instances of a template are the same code. GNU ld cannot fold them, and gold can: it saves 130 kB.
# Nothing of ours compares the addresses of functions.
function(coppice_fold_identical_code target)
  include(CheckLinkerFlag)
  set(options -fuse-ld=gold LINKER:--icf=all)
  check_linker_flag(CXX "${options}" COPPICE_CAN_FOLD_CODE)
  if(COPPICE_CAN_FOLD_CODE AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE ${options})
  endif()
endfunction()
