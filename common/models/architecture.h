#pragma once

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/models/network_descriptor.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// A family of networks, and a row of the registry in architecture.cc.
struct Architecture {
  // The name of its field in v1::Model.
  std::string_view name;
  // One line for `discern catalog`.
  std::string_view description;
  // Whether it accepts samples that consist of bits, and samples that are one real number.
  bool reads_bits;
  bool reads_reals;
  // Validates `spec.model` and fills in its defaults. May also set fields of `spec.training` that the spec
  // leaves unset.
  absl::Status (*resolve)(v1::Spec& spec);
  // Returns the hidden layers of the resolved `model` for inputs of `shape`. The caller adds the output
  // layer.
  absl::StatusOr<NetworkDescriptor> (*build)(const v1::Model& model, const SampleShape& shape);
  // Whether Muon trains the resolved model faster than AdamW does. May be null.
  bool (*suits_muon)(const v1::Model& model) = nullptr;
};

// The rows of the registry.
std::span<const Architecture> ListArchitectures();

// `model` must name an architecture.
const Architecture& GetArchitecture(const v1::Model& model);

// Each of these is defined in its own file: MakeCnnArchitecture in cnn.cc, and so on.
Architecture MakeCnnArchitecture();
Architecture MakeDBitNetArchitecture();
Architecture MakeForecastArchitecture();
Architecture MakeGridsArchitecture();
Architecture MakeLstmArchitecture();
Architecture MakeMlpArchitecture();
Architecture MakeResNetArchitecture();
Architecture MakeTwinArchitecture();

}  // namespace discern
