// The network of "On Pseudorandomness and Deep Learning: A Case Study", section 4.2. The paper gives neither
// the padding nor the dense layers.

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

absl::Status ResolveTwin(v1::Spec& spec) {
  // Without batch norm, the general default learning rate can make every ReLU output 0 permanently.
  if (!spec.training().has_learning_rate()) spec.mutable_training()->set_learning_rate(0.001);
  v1::Twin& twin = *spec.mutable_model()->mutable_twin();
  RETURN_IF_ERROR(
      ResolveLayerSizes("model.twin.filters", *twin.mutable_filters(), {16, 32, 64}, kMaxFilters));
  if (twin.kernel_sizes().empty()) {
    for (int i = 0; i < twin.filters_size(); ++i) twin.add_kernel_sizes(i < 2 ? 5 : 3);
  }
  RETURN_IF_ERROR(
      ResolveLayerSizes("model.twin.kernel_sizes", *twin.mutable_kernel_sizes(), {}, kMaxKernelSize));
  if (twin.kernel_sizes_size() != twin.filters_size()) {
    return FieldError("model.twin.kernel_sizes",
                      absl::StrCat("has ", FormatCount(twin.kernel_sizes_size(), "size"),
                                   ", and filters has ", FormatCount(twin.filters_size(), "layer")));
  }
  if (!twin.has_pool_size()) twin.set_pool_size(2);
  RETURN_IF_ERROR(CheckRange("model.twin.pool_size", twin.pool_size(), 1, kMaxKernelSize));
  return ResolveLayerSizes("model.twin.dense", *twin.mutable_dense(), {128});
}

absl::StatusOr<NetworkDescriptor> BuildTwin(const v1::Model& model, const SampleShape& shape) {
  const v1::Twin& twin = model.twin();
  NetworkDescriptor descriptor(shape, InputLayout::kFlat);
  for (int i = 0; i < twin.filters_size(); ++i) {
    const ConvBlockConfig block = {.output_channels = twin.filters(i),
                                   .kernel_size = twin.kernel_sizes(i),
                                   .has_batch_norm = false,
                                   .pool_size = twin.pool_size(),
                                   .pool_stride = twin.pool_size()};
    RETURN_IF_ERROR(AddConvPoolLayer(i, block, "model.twin", descriptor));
  }
  descriptor.AddDenseLayers(twin.dense(), {.has_batch_norm = false, .activation = Activation::kSigmoid},
                            "model.twin.dense");
  return descriptor;
}

}  // namespace

Architecture MakeTwinArchitecture() {
  return {.name = "twin",
          .description = "The Siamese paper's convolutions with pooling, along all bits",
          .reads_bits = true,
          .reads_reals = false,
          .resolve = ResolveTwin,
          .build = BuildTwin};
}

}  // namespace discern
