// The requirements that a worker must meet to run a trial.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "discern/v1/resources.pb.h"

namespace discern {

// Returns the names of the kinds, models, ciphers and generators in this build.
std::vector<std::string> ListCapabilities();

// Whether the unresolved `spec`, including its sweep, uses the cipher `name`.
bool UsesCipher(v1::Spec spec, std::string_view name);

// Returns the space-separated requirements of a resolved `spec`: "cpu" or "gpu" if it requires a device, and
// its kind, ciphers, generators, plug-ins and model.
std::string GetRequirements(const v1::Spec& spec);

// Returns the requirements of `spec`, and the requirement of more memory than `worker` has.
std::string RequireMoreMemory(const v1::Spec& spec, const v1::Worker& worker);

inline bool HasGpu(const v1::Worker& worker) { return worker.device().starts_with("cuda"); }

// Describes the first of `requirements` that `worker` does not meet, as the object of "has", such as "a GPU".
// Returns "" if it meets them all.
std::string FindUnmetRequirement(const v1::Worker& worker, std::string_view requirements);

}  // namespace discern
