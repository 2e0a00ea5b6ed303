#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

namespace discern {

// Parses a non-negative integer: "10000000", "10_000_000", "1e7" or "0x989680". Errors name the field `path`.
template <class T>
absl::StatusOr<T> ParseCount(std::string_view text, std::string_view path);

// Parses `text` and sets a string, number, bool or enum `field`, or appends the value if `field` is repeated.
// Errors name the field `path`.
absl::Status SetScalar(google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field,
                       std::string_view text, std::string_view path);

}  // namespace discern
