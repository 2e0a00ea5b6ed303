# The target discern_cuda_check compiles only what differs in a build for CUDA, and checks that it would link.

# Sets `result` to whether `path` includes worker/runtime/cuda/gpu.h, the one reader of DISCERN_CUDA, directly or not.
function(depends_on_cuda path result)
  set(pending ${path})
  set(visited)
  while(pending)
    list(POP_FRONT pending path)
    if(NOT path IN_LIST visited)
      list(APPEND visited ${path})
      file(STRINGS ${PROJECT_SOURCE_DIR}/${path} includes REGEX "^#include \"worker/")
      list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
      list(APPEND pending ${includes})
    endif()
  endwhile()
  set(${result} OFF)
  if(worker/runtime/cuda/gpu.h IN_LIST visited)
    set(${result} ON)
  endif()
  return(PROPAGATE ${result})
endfunction()

# Unoptimized, since the objects are never run.
add_library(discern_cuda_callers OBJECT EXCLUDE_FROM_ALL)
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/worker/*.cc)
foreach(source IN LISTS sources)
  depends_on_cuda(worker/${source} is_dependent)
  if(is_dependent OR source MATCHES "/cuda/")
    set_property(TARGET discern_cuda_callers APPEND PROPERTY SOURCES ${source})
  endif()
endforeach()
# The worker's settings are copied, because a link to it, even with COMPILE_ONLY, would build it.
target_compile_options(discern_cuda_callers PRIVATE $<TARGET_PROPERTY:discern_worker_runtime,COMPILE_OPTIONS> -O0)
target_compile_definitions(discern_cuda_callers PRIVATE $<TARGET_PROPERTY:discern_worker_runtime,COMPILE_DEFINITIONS>)
target_include_directories(discern_cuda_callers PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(discern_cuda_callers SYSTEM PRIVATE
  $<LIST:REMOVE_ITEM,$<TARGET_PROPERTY:discern_worker_runtime,INCLUDE_DIRECTORIES>,${PROJECT_SOURCE_DIR}>)
add_dependencies(discern_cuda_callers discern_proto_sources)
enable_unity_build(discern_cuda_callers)

add_custom_target(discern_cuda_check
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DSOURCE_DIRECTORY=${PROJECT_SOURCE_DIR}/worker
          "-DOBJECTS=$<TARGET_OBJECTS:discern_cuda_callers>;$<TARGET_OBJECTS:discern_cuda_kernels>"
          -P ${PROJECT_SOURCE_DIR}/cmake/check_cuda_symbols.cmake
  COMMENT "Checking that every CUDA function in use is defined"
  VERBATIM)
add_dependencies(discern_cuda_check discern_cuda_callers discern_cuda_kernels)
