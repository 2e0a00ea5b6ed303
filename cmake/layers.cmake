# Each source directory is a layer: one static library that may use only the layers that it names in DEPENDS, and
# theirs. A layer must be added after its dependencies, so there is no cycle.

set(DISCERN_LAYER_TABLE ${PROJECT_BINARY_DIR}/layer_table.cmake)
file(WRITE ${DISCERN_LAYER_TABLE} "")

# All layers share one include path, and a program links all of its layers, so neither the compiler nor the linker
# would notice an include of a higher layer.
add_custom_target(discern_layer_check ALL
  COMMAND ${CMAKE_COMMAND} -DLAYER_TABLE=${DISCERN_LAYER_TABLE} -DSOURCE_DIRECTORY=${PROJECT_SOURCE_DIR}
          -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake
  COMMENT "Checking the includes between layers"
  VERBATIM)

# Sets `result` to the target of a layer: discern_common_base for common/base.
function(get_layer_target directory result)
  string(MAKE_C_IDENTIFIER discern/${directory} ${result})
  return(PROPAGATE ${result})
endfunction()

# add_layer(directory [FLAT] [PCH target] [DEPENDS directory...] [LIBRARIES target...])
#
# The layer has every .cc file under `directory`, which is relative to the project root, except main.cc and those in
# a cuda/ subdirectory. With FLAT, it has none from subdirectories, which are then layers of their own. PCH owns the
# precompiled header, and is discern_pch by default.
function(add_layer directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg FLAT PCH "DEPENDS;LIBRARIES")
  set(glob GLOB_RECURSE)
  if(arg_FLAT)
    set(glob GLOB)
  endif()
  if(NOT arg_PCH)
    set(arg_PCH discern_pch)
  endif()
  file(${glob} sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${directory}/*.cc)
  list(FILTER sources EXCLUDE REGEX "^main\\.cc$|/cuda/")
  get_layer_target(${directory} target)
  add_library(${target} STATIC ${sources})
  add_dependencies(${target} discern_layer_check)
  target_link_libraries(${target} PUBLIC discern_options)

  set(usable_layers ${directory})
  foreach(dependency IN LISTS arg_DEPENDS)
    get_layer_target(${dependency} dependency_target)
    get_target_property(inherited_layers ${dependency_target} DISCERN_USABLE_LAYERS)
    list(APPEND usable_layers ${inherited_layers})
    target_link_libraries(${target} PUBLIC ${dependency_target})
  endforeach()
  list(REMOVE_DUPLICATES usable_layers)
  set_target_properties(${target} PROPERTIES DISCERN_USABLE_LAYERS "${usable_layers}")
  file(APPEND ${DISCERN_LAYER_TABLE} "set(usable_layers/${directory} ${usable_layers})\n")

  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
  target_precompile_headers(${target} REUSE_FROM ${arg_PCH})
  enable_unity_build(${target})
endfunction()
