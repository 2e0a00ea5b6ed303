// The network of Bellini, Gerault, Hambitzer and Rossi, "A Cipher-Agnostic Neural Training Pipeline with
// Automated Finding of Good Input Differences", ePrint 2022/1467.

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

absl::Status ResolveDBitNet(v1::Spec& spec) {
  v1::DBitNet& dbitnet = *spec.mutable_model()->mutable_dbitnet();
  if (!dbitnet.has_filters()) dbitnet.set_filters(32);
  if (!dbitnet.has_added_filters()) dbitnet.set_added_filters(16);
  RETURN_IF_ERROR(CheckRange("model.dbitnet.filters", dbitnet.filters(), 1, kMaxFilters));
  RETURN_IF_ERROR(CheckRange("model.dbitnet.added_filters", dbitnet.added_filters(), 0, kMaxFilters / 4));
  return ResolveLayerSizes("model.dbitnet.dense", *dbitnet.mutable_dense(), {256, 256, 64});
}

absl::StatusOr<NetworkDescriptor> BuildDBitNet(const v1::Model& model, const SampleShape& shape) {
  const v1::DBitNet& dbitnet = model.dbitnet();
  const std::string field = "model.dbitnet.filters";
  NetworkDescriptor descriptor(shape, InputLayout::kFlat);
  descriptor.signed_inputs = true;
  // The dilated convolution of each block about halves the number of positions.
  for (int64_t block = 0, width = descriptor.positions; width >= 8; ++block, width /= 2) {
    const int64_t filters = dbitnet.filters() + block * dbitnet.added_filters();
    descriptor.AddConvBlock(absl::StrCat("blocks.", block, ".wide"),
                            {.output_channels = filters,
                             .kernel_size = 2,
                             .dilation = width / 2 - 1,
                             .padding = Padding::kNone,
                             .type = ConvBlockType::kReluThenNorm},
                            field);
    descriptor.AddConvBlock(absl::StrCat("blocks.", block, ".narrow"),
                            {.output_channels = filters,
                             .kernel_size = 2,
                             .padding = Padding::kCausal,
                             .type = ConvBlockType::kReluThenNorm,
                             .adds_input = true},
                            field);
  }
  descriptor.AddDenseLayers(dbitnet.dense(), {}, "model.dbitnet.dense");
  return descriptor;
}

}  // namespace

Architecture MakeDBitNetArchitecture() {
  return {.name = "dbitnet",
          .description = "AutoND's dilated convolutions along all bits, for any block",
          .reads_bits = true,
          .reads_reals = false,
          .resolve = ResolveDBitNet,
          .build = BuildDBitNet};
}

}  // namespace discern
