// Maps YAML, and so JSON, onto the Spec message by reflection.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "discern/v1/spec.pb.h"

namespace discern {

inline constexpr size_t kMaxSpecBytes = size_t{64} << 10;

// Maps each field's path to its line number, starting at 1.
using FieldLines = std::map<std::string, int, std::less<>>;

// Parses `yaml` into `spec`. On failure, `lines` has an entry for the error's path if its line is known.
absl::Status ReadSpec(std::string_view yaml, v1::Spec& spec, FieldLines& lines);

// Replaces the field at the dotted `path` with the value `yaml`; null clears the field. Returns the path in
// its canonical spelling.
absl::StatusOr<std::string> SetField(v1::Spec& spec, std::string_view path, std::string_view yaml);

// The field of each component of a dotted path in v1::Spec, outermost first.
using FieldChain = std::vector<const google::protobuf::FieldDescriptor*>;
absl::StatusOr<FieldChain> FindFields(std::string_view path);
std::string FormatFieldPath(const FieldChain& fields);

// Whether setting the last of `fields` would replace the case of an enclosing oneof that `spec` has set. For
// example, setting model.cnn.layers replaces model.lstm.
bool ChangesOneofCase(const FieldChain& fields, const v1::Spec& spec);

}  // namespace discern
