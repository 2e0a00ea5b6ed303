// The residual network of Gohr, ePrint 2019/037.

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

// The cost of Muon's orthogonalization grows with the cube of a layer's width, so AdamW is faster above this.
constexpr uint32_t kMaxMuonWidth = 128;
constexpr uint32_t kMaxResNetDepth = 100;

absl::Status ResolveResNet(v1::Spec& spec) {
  v1::ResNet& resnet = *spec.mutable_model()->mutable_resnet();
  if (!resnet.has_depth()) resnet.set_depth(1);
  if (!resnet.has_filters()) resnet.set_filters(32);
  if (!resnet.has_kernel_size()) resnet.set_kernel_size(3);
  if (!resnet.has_circular()) resnet.set_circular(false);
  RETURN_IF_ERROR(CheckRange("model.resnet.depth", resnet.depth(), 0, kMaxResNetDepth));
  RETURN_IF_ERROR(CheckRange("model.resnet.filters", resnet.filters(), 1, kMaxFilters));
  RETURN_IF_ERROR(CheckRange("model.resnet.kernel_size", resnet.kernel_size(), 1, kMaxKernelSize));
  RETURN_IF_ERROR(ResolveActivationAndDropout(resnet, "model.resnet", v1::ACTIVATION_RELU));
  return ResolveDenseSection(resnet, "model.resnet", {64, 64}, resnet.activation());
}

bool IsNarrowResNet(const v1::Model& model) {
  return model.resnet().filters() <= kMaxMuonWidth &&
         std::ranges::all_of(model.resnet().dense(), [](uint32_t width) { return width <= kMaxMuonWidth; });
}

absl::StatusOr<NetworkDescriptor> BuildResNet(const v1::Model& model, const SampleShape& shape) {
  const v1::ResNet& resnet = model.resnet();
  const std::string field = "model.resnet.filters";
  NetworkDescriptor descriptor(shape, InputLayout::kWordsAsChannels);
  ConvBlockConfig first_config = {.output_channels = resnet.filters(),
                                  .activation = ToActivation(resnet.activation())};
  descriptor.AddConvBlock("stem", first_config, field);
  first_config.kernel_size = resnet.kernel_size();
  if (resnet.circular()) {
    RETURN_IF_ERROR(CheckRange("model.resnet.kernel_size", resnet.kernel_size(), 1, shape.word_bits));
    first_config.padding = Padding::kCircular;
  }
  ConvBlockConfig second_config = first_config;
  second_config.dropout = resnet.dropout();
  second_config.ends_residual_block = true;
  for (uint32_t block = 0; block < resnet.depth(); ++block) {
    descriptor.AddConvBlock(absl::StrCat("blocks.", block, ".first"), first_config, field);
    descriptor.AddConvBlock(absl::StrCat("blocks.", block, ".second"), second_config, field);
  }
  AddDenseSection(resnet, "model.resnet", /*has_batch_norm=*/true, descriptor);
  return descriptor;
}

}  // namespace

Architecture MakeResNetArchitecture() {
  return {.name = "resnet",
          .description = "Gohr's residual network, with the words as channels",
          .reads_bits = true,
          .reads_reals = false,
          .resolve = ResolveResNet,
          .build = BuildResNet,
          .suits_muon = IsNarrowResNet};
}

}  // namespace discern
