#pragma once

#include <string_view>

namespace discern {

// Returns the release number, and the commit if it is known: "0.3.0+1a2b3c4d5e6f". cmake/version.cmake
// generates the definition.
std::string_view GetCodeVersion();

}  // namespace discern
