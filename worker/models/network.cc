#include "worker/models/network.h"

#include <ATen/ops/cat.h>

#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/gpu/layers.h"
#include "worker/kernels/reference/layers.h"

namespace discern {
namespace {

// One backend's implementation of each type of layer.
struct LayerFunctions {
  ExpansionFunction* apply_expansion;
  GridsFunction* interpolate_grids;
  LstmFunction* apply_lstm;
  DropoutFunction* apply_dropout;
  ConvStackFunction* apply_conv_blocks;
  OutputLayerFunction* apply_output_layer;
};

constexpr LayerFunctions kCpuLayerFunctions = {
    .apply_expansion = cpu::ApplyExpansion,
    .interpolate_grids = cpu::InterpolateGrids,
    .apply_lstm = cpu::ApplyLstm,
    // It processes only the final state of an LSTM, which is too small to need a fused layer.
    .apply_dropout = reference::ApplyDropout,
    .apply_conv_blocks = cpu::ApplyConvBlocks,
    .apply_output_layer = cpu::ApplyOutputLayer,
};

constexpr LayerFunctions kGpuLayerFunctions = {
    .apply_expansion = gpu::ApplyExpansion,
    .interpolate_grids = reference::InterpolateGrids,
    .apply_lstm = gpu::ApplyLstm,
    .apply_dropout = gpu::ApplyDropout,
    .apply_conv_blocks = gpu::ApplyConvBlocks,
    .apply_output_layer = reference::ApplyOutputLayer,
};

// Selects the dropout mask of the LSTM output. The convolution blocks use their own indices, from 0.
constexpr int kLstmDropoutLayerIndex = -1;

const LayerFunctions& GetLayerFunctions(Backend backend) {
  return backend.use_gpu_kernels ? kGpuLayerFunctions : kCpuLayerFunctions;
}

}  // namespace

Network::Network(NetworkDescriptor descriptor, uint64_t seed, Backend backend)
    : descriptor_(std::move(descriptor)),
      backend_(backend),
      weights_(descriptor_.parameters, seed, backend.device),
      output_kernel_(weights_[descriptor_.output_layer_name + ".kernel"]),
      output_bias_(weights_[descriptor_.output_layer_name + ".bias"]) {
  for (const auto& directions : descriptor_.lstms) {
    std::vector<Lstm>& layer = lstms_.emplace_back();
    for (const auto& [name, config] : directions)
      layer.push_back({config, weights_[name + ".kernel"], weights_[name + ".bias"]});
  }
  for (const auto& [name, config] : descriptor_.conv_blocks) {
    conv_blocks_.push_back(
        {config, weights_[name + ".kernel"], weights_[name + (config.has_batch_norm ? ".shift" : ".bias")],
         weights_[name + ".scale"], weights_[name + ".running_mean"], weights_[name + ".running_variance"],
         config.has_bias_before_norm() ? weights_[name + ".bias"] : at::Tensor()});
  }
}

at::Tensor Network::ComputeFeatures(const at::Tensor& input, at::ScalarType type,
                                    const ForwardOptions& options) const {
  const LayerFunctions& layers = GetLayerFunctions(backend_);
  at::Tensor x = descriptor_.signed_inputs ? input.mul(2).sub_(1) : input;
  if (descriptor_.expansion) x = layers.apply_expansion(x, *descriptor_.expansion, type);
  if (descriptor_.grids) x = layers.interpolate_grids(x, *descriptor_.grids, weights_["grids"]).to(type);
  for (const std::vector<Lstm>& directions : lstms_) {
    std::vector<at::Tensor> outputs;
    outputs.reserve(directions.size());
    for (const Lstm& lstm : directions)
      outputs.push_back(layers.apply_lstm(x, lstm, options).view({x.size(0), -1, lstm.config.cells}));
    x = (outputs.size() > 1 ? at::cat(outputs, 2) : outputs[0]).flatten(1);
  }
  x = layers.apply_dropout(x, options, kLstmDropoutLayerIndex, descriptor_.lstm_dropout);
  return layers.apply_conv_blocks(x, conv_blocks_, options);
}

at::Tensor Network::InterpolateGrids(const at::Tensor& x, const GridsConfig& config,
                                     const at::Tensor& table) const {
  return GetLayerFunctions(backend_).interpolate_grids(x, config, table);
}

at::Tensor Network::ComputeLogits(const at::Tensor& features) const {
  return GetLayerFunctions(backend_).apply_output_layer(features, output_kernel_, output_bias_);
}

at::Tensor Network::ComputeOutputLoss(const at::Tensor& features, const at::Tensor& labels,
                                      OutputLossOptions options) const {
  return gpu::ComputeOutputLoss(features, output_kernel_, output_bias_, labels, options);
}

at::Tensor Network::ComputePooledLogits(const at::Tensor& mean_features) const {
  return weights_["joint.hidden.bias"]
      .addmm(mean_features, weights_["joint.hidden.kernel"])
      .relu()
      .mv(weights_["joint.output.kernel"]);
}

}  // namespace discern
