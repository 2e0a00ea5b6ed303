#pragma once

#include <string_view>
#include <vector>

#include "yaml-cpp/yaml.h"

namespace discern {

// Like YAML::LoadAll, but accepts JSON's surrogate pair escapes, and rejects the malformed input on which
// LoadAll loops forever. Throws YAML::Exception.
std::vector<YAML::Node> LoadYamlDocuments(std::string_view text);

}  // namespace discern
