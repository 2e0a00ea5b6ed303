// A multilayer perceptron.

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

absl::Status ResolveMlp(v1::Spec& spec) {
  v1::Mlp& mlp = *spec.mutable_model()->mutable_mlp();
  if (!mlp.has_batch_norm()) mlp.set_batch_norm(true);
  RETURN_IF_ERROR(ResolveActivationAndDropout(mlp, "model.mlp", v1::ACTIVATION_RELU));
  return ResolveLayerSizes("model.mlp.widths", *mlp.mutable_widths(), {256, 64});
}

absl::StatusOr<NetworkDescriptor> BuildMlp(const v1::Model& model, const SampleShape& shape) {
  const v1::Mlp& mlp = model.mlp();
  NetworkDescriptor descriptor(shape, InputLayout::kFlat);
  if (shape.is_real) descriptor.AddExpansion({.count = 1});
  descriptor.needs_float32 = shape.is_real;
  descriptor.AddDenseLayers(mlp.widths(),
                            {.has_batch_norm = mlp.batch_norm(),
                             .activation = ToActivation(mlp.activation()),
                             .dropout = mlp.dropout()},
                            "model.mlp.widths");
  return descriptor;
}

}  // namespace

Architecture MakeMlpArchitecture() {
  return {.name = "mlp",
          .description = "Dense layers alone",
          .reads_bits = true,
          .reads_reals = true,
          .resolve = ResolveMlp,
          .build = BuildMlp};
}

}  // namespace discern
