#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "discern/v1/resources.pb.h"

namespace discern {

inline constexpr size_t kMaxTrials = 10'000;

// The key in v1::Trial::parameters whose value numbers the repeats of one grid point, from 1.
inline constexpr const char* kRepeatParameter = "repeat";

// Calls visit(trial) for each repeat of each point of `spec.sweep.grid`. The trial has its number, parameters
// and seed, but its spec is not resolved. The repeat varies fastest, then the paths in reverse alphabetical
// order. Stops at the first error; one about a field that the grid sets is reported under `sweep.grid`.
absl::Status ForEachGridTrial(const v1::Spec& spec, absl::FunctionRef<absl::Status(v1::Trial&)> visit);

// Formats a sweep's value for display: "adam", "0.00123", "{resnet: {depth: 5}}" or "default".
std::string DescribeValue(const google::protobuf::Value& value);

// Returns text such as "differential.rounds=5, repeat=2", or "" if there are no parameters.
std::string DescribeParameters(const google::protobuf::Struct& parameters);

}  // namespace discern
