// Combines a spec's kind and architecture into its network.
#pragma once

#include "absl/status/statusor.h"
#include "common/models/network_descriptor.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Validates `spec.model` and fills in its defaults. The kind's section must be resolved.
absl::Status ResolveModel(v1::Spec& spec);

// Returns the layers and parameters of the complete network, including its output layer. The kind's section
// and `spec.model` must be resolved. Fails if the layer sizes are inconsistent or too large.
absl::StatusOr<NetworkDescriptor> BuildNetworkDescriptor(const v1::Spec& spec);

}  // namespace discern
