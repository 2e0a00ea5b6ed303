# Run at every build. Writes OUTPUT only when the version has changed, so that nothing relinks needlessly.
# For a SOURCE_DIR that was copied without its repository, the environment gives either the commit
# (DISCERN_COMMIT) or the checkout that it was copied from (DISCERN_CHECKOUT).
set(commit "$ENV{DISCERN_COMMIT}")
set(checkout "$ENV{DISCERN_CHECKOUT}")
if(checkout STREQUAL "")
  set(checkout "${SOURCE_DIR}")
endif()
if(commit STREQUAL "" AND EXISTS "${checkout}/.git")
  execute_process(COMMAND git -C "${checkout}" describe --always --dirty --abbrev=12 --exclude=*
    RESULT_VARIABLE status OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE error)
  if(NOT status EQUAL 0)
    message(WARNING "The code version has no commit; set DISCERN_COMMIT. "
      "git describe failed in ${checkout} (${status}). ${error}")
  endif()
endif()
if(NOT commit STREQUAL "")
  # It becomes part of a C++ string literal.
  if(NOT commit MATCHES "^[0-9A-Za-z.-]+$")
    message(FATAL_ERROR "DISCERN_COMMIT may contain only letters, digits, '.' and '-', but is '${commit}'")
  endif()
  string(APPEND VERSION "+${commit}")
endif()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "common/base/version.h"
std::string_view discern::GetCodeVersion() { return "@VERSION@"; }
]])
