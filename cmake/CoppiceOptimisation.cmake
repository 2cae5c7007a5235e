# Most of our code runs once for a request or a batch, and the time goes to LevelDB, the kernel and a few files of
# ours. Optimising the rest for size takes a third off the library and off the time to build it. These are the
# files in which `perf` finds the benchmark spending its time, as far as the library's 3 MB allow.
set(coppice_hot_sources
  "support/(bytes|encoding|json.*|text)"
  "engine/(document_json|known_ids|records|rev_id|rev_tree|store|winner_cache)"
  "views/(index/page_cache|script/lazy_object)"
  "http/(dispatcher|request|router|transport/.*)"
  "cli/formats/.*")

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
  list(JOIN coppice_hot_sources "|" hot)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    if(NOT "${folder}/${source}" MATCHES "^(${hot})\\.cpp$")
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:Release,RelWithDebInfo>:${options}>")
    endif()
  endforeach()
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
