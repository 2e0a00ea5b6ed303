# Fails if OBJECTS use a function that a cuda/*.h header under SOURCE_DIRECTORY declares and none of them defines,
# such as a template with no explicit instantiation. A real link would need the rest of the worker and its libraries.
cmake_minimum_required(VERSION 4.4)

file(GLOB_RECURSE headers ${SOURCE_DIRECTORY}/*.h)
list(FILTER headers INCLUDE REGEX "/cuda/[^/]+$")
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "\n[A-Za-z][^\n(;]* [A-Z][A-Za-z0-9]*\\(" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".* ([A-Za-z0-9]+)\\($" "\\1")
  list(APPEND functions ${declarations})
endforeach()
list(JOIN functions "|" function_pattern)

# Sets `result` to the demangled symbols of those functions, among the ones that the nm option `filter` selects.
function(list_symbols filter result)
  execute_process(COMMAND ${NM} --demangle --just-symbols --extern-only ${filter} ${OBJECTS}
    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" symbols "${symbols}")
  list(FILTER symbols INCLUDE REGEX "(^| )discern::(${function_pattern})[[<(]")
  set(${result} ${symbols} PARENT_SCOPE)
endfunction()

list_symbols(--undefined-only undefined)
list_symbols(--defined-only defined)
if(NOT undefined)
  message(FATAL_ERROR "No object calls a function of a cuda/ header, so there is nothing to check")
endif()
list(REMOVE_ITEM undefined ${defined})
if(undefined)
  list(JOIN undefined "\n  " lines)
  message(FATAL_ERROR "No CUDA source defines or explicitly instantiates:\n  ${lines}")
endif()
