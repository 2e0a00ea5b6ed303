#include "common/planning/network.h"

#include "absl/strings/str_join.h"
#include "common/kinds/kind.h"
#include "common/models/architecture.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"

namespace discern {

absl::Status ResolveModel(v1::Spec& spec) {
  const Kind& kind = GetKind(spec);
  v1::Model& model = *spec.mutable_model();
  if (GetOneofFieldName(model).empty()) {
    model.GetReflection()->MutableMessage(&model,
                                          v1::Model::descriptor()->FindFieldByName(kind.default_model));
  }
  const Architecture& architecture = GetArchitecture(model);
  const auto accepts_samples =
      kind.get_shape(spec).is_real ? &Architecture::reads_reals : &Architecture::reads_bits;
  if (architecture.*accepts_samples) {
    RETURN_IF_ERROR(architecture.resolve(spec));
    if (kind.prefers_muon && architecture.suits_muon != nullptr && architecture.suits_muon(model) &&
        spec.training().optimizer() == v1::Training::OPTIMIZER_UNSPECIFIED)
      spec.mutable_training()->set_optimizer(v1::Training::OPTIMIZER_MUON);
    return absl::OkStatus();
  }
  std::vector<std::string_view> compatible_names;
  for (const Architecture& other : ListArchitectures()) {
    if (other.*accepts_samples) compatible_names.push_back(other.name);
  }
  return FieldError(absl::StrCat("model.", architecture.name),
                    absl::StrCat("cannot read the samples of ", kind.name, "; use ",
                                 absl::StrJoin(compatible_names, ", ")));
}

absl::StatusOr<NetworkDescriptor> BuildNetworkDescriptor(const v1::Spec& spec) {
  const Kind& kind = GetKind(spec);
  const SampleShape shape = kind.get_shape(spec);
  ASSIGN_OR_RETURN(NetworkDescriptor descriptor,
                   GetArchitecture(spec.model()).build(spec.model(), shape.part()));
  if (shape.label_bits > 0) {
    descriptor.AddDenseLayers({}, {}, "model");
    // One logit for each bit of the label, rounded up to an even count for bf16.
    descriptor.AddConvBlock("bits",
                            {.output_channels = shape.label_bits + shape.label_bits % 2,
                             .has_batch_norm = false,
                             .activation = Activation::kLinear},
                            "model");
  } else if (!descriptor.grids) {
    // The `grids` architecture has its own output layer.
    descriptor.AddOutputLayer(kind.task == Task::kSimilarity ? "similarity" : "output", "model");
  }
  if (shape.parts > 1) descriptor.AddPoolingHead(shape.parts, "model");
  RETURN_IF_ERROR(descriptor.CheckSize());
  return descriptor;
}

}  // namespace discern
