include(CoppiceOptimisation)

# Makes a shared library's missing symbols an error, except where they are a sanitizer's, which the program brings.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  set(coppice_no_undefined "LINKER:--no-undefined")
endif()

# Settings shared by every target of ours, and by nothing that links to them.
function(coppice_configure_target target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  # Designated initialisers leave fields out on purpose. g++ 12 wrongly reports
  # std::string concatenation under -Wrestrict, and std::optional under -Wmaybe-uninitialized.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF
                                             COMPILE_WARNING_AS_ERROR ${COPPICE_WARNINGS_AS_ERRORS})
endfunction()

# The static library coppice_<name>, from every source file in and below the current folder, but for those that
# match the expression after EXCLUDE.
function(coppice_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" EXCLUDE "")
  file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS *.cpp *.hpp)
  if(given_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${given_EXCLUDE}")
  endif()
  add_library(coppice_${name} STATIC ${sources})
  # These go into the shared library, which exports none of them and drops what it does not call.
  set_target_properties(coppice_${name} PROPERTIES LINKER_LANGUAGE CXX
                                                   POSITION_INDEPENDENT_CODE ON
                                                   CXX_VISIBILITY_PRESET hidden
                                                   VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(coppice_${name} PRIVATE -ffunction-sections -fdata-sections)
  coppice_configure_target(coppice_${name})
  coppice_optimise_cold_sources_for_size(coppice_${name})
endfunction()
