#pragma once

#include "absl/status/statusor.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Validates the spec of one trial, fills in every default, and normalizes names and hex values. Idempotent.
// Errors are FieldErrors.
absl::StatusOr<v1::Spec> ResolveSpec(v1::Spec spec);

// Rejects what only a direct API client can send: unknown fields, unknown enum values, and values that JSON
// cannot represent. `path` is the field path of `message`.
absl::Status CheckWellFormed(const google::protobuf::Message& message, const std::string& path = "");

// Whether the resolved `training` is limited by time instead of by a sample count.
inline bool HasTimeBudget(const v1::Training& training) { return !training.has_samples(); }

}  // namespace discern
