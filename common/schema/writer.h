// Formats messages as JSON and YAML.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/message.h"

namespace discern {

// Returns protobuf's JSON encoding on one line, with the .proto file's field names and with zero values.
std::string ToJson(const google::protobuf::Message& message);

// Returns `spec` as YAML with short enum names. ReadSpec parses the result into an equal spec.
std::string ToYaml(const google::protobuf::Message& spec);

// A field's path, and its value as YAML on one line.
using FieldValue = std::pair<std::string, std::string>;

// Lists every scalar and list that is set in `message`, in the order of ToYaml, with `path` as the prefix of
// their paths. The selected case of a oneof is listed too, as in {"kind", "audit"} and {"model", "mlp"}.
std::vector<FieldValue> ListFieldValues(const google::protobuf::Message& message, const std::string& path);

}  // namespace discern
