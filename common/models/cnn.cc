// The convolutional network of MIND-Crypt.

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

absl::Status ResolveCnn(v1::Spec& spec) {
  v1::Cnn& cnn = *spec.mutable_model()->mutable_cnn();
  if (!cnn.has_layers()) cnn.set_layers(2);
  if (!cnn.has_filters()) cnn.set_filters(32);
  if (!cnn.has_kernel_size()) cnn.set_kernel_size(3);
  if (!cnn.has_stride()) cnn.set_stride(1);
  if (!cnn.has_pool_size()) cnn.set_pool_size(2);
  if (!cnn.has_pool_stride()) cnn.set_pool_stride(cnn.pool_size());
  RETURN_IF_ERROR(CheckRange("model.cnn.layers", cnn.layers(), 1, kMaxLayers));
  RETURN_IF_ERROR(CheckRange("model.cnn.filters", cnn.filters(), 1, kMaxFilters));
  RETURN_IF_ERROR(CheckRange("model.cnn.kernel_size", cnn.kernel_size(), 1, kMaxKernelSize));
  RETURN_IF_ERROR(CheckRange("model.cnn.stride", cnn.stride(), 1, kMaxKernelSize));
  RETURN_IF_ERROR(CheckRange("model.cnn.pool_size", cnn.pool_size(), 1, kMaxKernelSize));
  RETURN_IF_ERROR(CheckRange("model.cnn.pool_stride", cnn.pool_stride(), 1, kMaxKernelSize));
  RETURN_IF_ERROR(ResolveActivationAndDropout(cnn, "model.cnn", v1::ACTIVATION_RELU));
  return ResolveDenseSection(cnn, "model.cnn", {256}, cnn.activation());
}

absl::StatusOr<NetworkDescriptor> BuildCnn(const v1::Model& model, const SampleShape& shape) {
  const v1::Cnn& cnn = model.cnn();
  NetworkDescriptor descriptor(shape, InputLayout::kWordsAsChannels);
  const ConvBlockConfig block = {.output_channels = cnn.filters(),
                                 .kernel_size = cnn.kernel_size(),
                                 .stride = cnn.stride(),
                                 .activation = ToActivation(cnn.activation()),
                                 .pool_size = cnn.pool_size(),
                                 .pool_stride = cnn.pool_stride(),
                                 .dropout = cnn.dropout()};
  for (int i = 0; std::cmp_less(i, cnn.layers()); ++i)
    RETURN_IF_ERROR(AddConvPoolLayer(i, block, "model.cnn", descriptor));
  AddDenseSection(cnn, "model.cnn", /*has_batch_norm=*/false, descriptor);
  return descriptor;
}

}  // namespace

Architecture MakeCnnArchitecture() {
  return {.name = "cnn",
          .description = "MIND-Crypt's convolutions with pooling, with the words as channels",
          .reads_bits = true,
          .reads_reals = false,
          .resolve = ResolveCnn,
          .build = BuildCnn};
}

}  // namespace discern
