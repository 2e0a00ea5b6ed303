# Precompiled headers and unity builds. A precompiled header saves the parsing of Protobuf, Abseil and LibTorch, but
# GCC still instantiates their templates in every translation unit, which only a unity build saves.

set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

# For code that runs once or mostly waits. Not -O0: the linker may give hot code this code's copy of a template.
# GCC cannot use a header that was precompiled at -O2 with it.
set(DISCERN_COLD_CODE_OPTIONS $<$<CONFIG:Release>:-Og>)

set(DISCERN_PRECOMPILED_HEADERS
  <algorithm>
  <filesystem>
  <functional>
  <map>
  <mutex>
  <ranges>
  <thread>
  <absl/log/check.h>
  <absl/log/log.h>
  <absl/status/statusor.h>
  <absl/strings/str_format.h>
  <absl/strings/str_join.h>
  <absl/strings/str_split.h>
  <discern/v1/resources.pb.h>)

# Gives each source after `options` those compile options. CMake itself would ignore a path that does not exist.
function(set_source_options options)
  foreach(source IN LISTS ARGN)
    if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${source})
      message(FATAL_ERROR "set_source_options: ${source} does not exist")
    endif()
  endforeach()
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

# Adds the target `name`, which owns a precompiled header of DISCERN_PRECOMPILED_HEADERS and the headers after
# `library`. GCC rejects one that was compiled with a macro which its user lacks, so every user must link `library`.
function(add_precompiled_header name library)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE ${library})
  target_precompile_headers(${name} PRIVATE ${DISCERN_PRECOMPILED_HEADERS} ${ARGN})
endfunction()

# Compiles the sources of `target` as one translation unit. Call it after their properties are set.
function(enable_unity_build target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    if(NOT IS_ABSOLUTE ${source})
      get_source_file_property(options ${source} COMPILE_OPTIONS)
      file(STRINGS ${source} foreach_target REGEX "^#include .hwy/foreach_target\\.h")
    endif()
    # These are compiled alone: a generated source, which includes next to nothing; one with options of its own, which
    # a precompiled header would have to share; and one that Highway includes again for each instruction set.
    if(IS_ABSOLUTE ${source} OR options OR foreach_target)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    else()
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP all)
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${DISCERN_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  # GCC takes an included source for a header, in which a member of a file-local type would be an error.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()
