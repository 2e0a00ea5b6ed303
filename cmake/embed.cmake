# Compiles text files into `target`. The function `name` returns their contents in order. The source does not include
# the header that declares it, which would take far longer to parse than the texts.
function(embed_texts target name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(path IN LISTS ARGN)
    file(READ ${path} text)
    string(APPEND texts "R\"embedded(${text})embedded\",\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cc @ONLY CONTENT [[
#include <span>
static const char* const kTexts[] = {@texts@};
namespace discern {
std::span<const char* const> @name@() { return kTexts; }
}
]])
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  # The text is not code of ours.
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}.cc PROPERTIES
    COMPILE_OPTIONS -w SKIP_PRECOMPILE_HEADERS ON)
endfunction()
