#include "worker/kernels/layers.h"

namespace discern {

std::vector<at::Tensor> ListDifferentiableInputs(const at::Tensor& x, std::span<const ConvBlock> blocks) {
  std::vector<at::Tensor> inputs = {x};
  for (const ConvBlock& block : blocks) {
    inputs.insert(inputs.end(), {block.kernel, block.shift});
    if (block.config.has_batch_norm) inputs.push_back(block.scale);
    if (block.config.has_bias_before_norm()) inputs.push_back(block.bias);
  }
  return inputs;
}

NormChannels MakeNormChannels(const ConvBlock& block, int64_t count, double* workspace) {
  const int64_t channel_count = block.config.output_channels;
  // Two arrays of doubles, and then four of floats.
  auto* floats = reinterpret_cast<float*>(workspace + 2 * channel_count);
  NormChannels channels = {.mean = workspace,
                           .inverse_stddev = workspace + channel_count,
                           .folded_scale = floats,
                           .folded_shift = floats + channel_count,
                           .slope = floats + 2 * channel_count,
                           .offset = floats + 3 * channel_count,
                           .count = static_cast<double>(count)};
  channels.shift = block.shift.const_data_ptr<float>();
  if (!block.config.has_batch_norm) return channels;
  channels.scale = block.scale.const_data_ptr<float>();
  channels.running_mean = block.running_mean.data_ptr<float>();
  channels.running_variance = block.running_variance.data_ptr<float>();
  return channels;
}

}  // namespace discern
