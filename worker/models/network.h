#pragma once

#include "common/models/network_descriptor.h"
#include "worker/kernels/layers.h"
#include "worker/kernels/output_loss_options.h"
#include "worker/models/weights.h"
#include "worker/runtime/backend.h"

namespace discern {

// The weights and the forward pass of the network that a NetworkDescriptor describes. The layers run on
// `backend`, and record their gradients in LibTorch's autograd. Errors are LibTorch exceptions.
class Network {
 public:
  // `seed` determines the initial weights.
  Network(NetworkDescriptor descriptor, uint64_t seed, Backend backend);

  const NetworkDescriptor& descriptor() const { return descriptor_; }
  Backend backend() const { return backend_; }
  const Weights& weights() const { return weights_; }

  // Runs all layers before the output layer, and returns [samples, features] of `type`. `input` is
  // [samples, bits] of `type`, or float64 [samples, 1] if a sample is a real number.
  at::Tensor ComputeFeatures(const at::Tensor& input, at::ScalarType type,
                             const ForwardOptions& options) const;
  // Applies the backend's GridsFunction to the reals `x`, with the node values in `table`.
  at::Tensor InterpolateGrids(const at::Tensor& x, const GridsConfig& config, const at::Tensor& table) const;
  // Applies the output layer to `features`, and returns float32 [samples].
  at::Tensor ComputeLogits(const at::Tensor& features) const;
  // Applies the output layer and the loss in one fused layer, gpu::ComputeOutputLoss. The backend must use
  // the GPU kernels.
  at::Tensor ComputeOutputLoss(const at::Tensor& features, const at::Tensor& labels,
                               OutputLossOptions options) const;
  // Applies the layers of NetworkDescriptor::AddPoolingHead to float32 [samples, features], and returns
  // [samples].
  at::Tensor ComputePooledLogits(const at::Tensor& mean_features) const;

 private:
  const NetworkDescriptor descriptor_;
  const Backend backend_;
  const Weights weights_;
  // For each LSTM layer, its one or two directions.
  std::vector<std::vector<Lstm>> lstms_;
  std::vector<ConvBlock> conv_blocks_;
  // Undefined if the descriptor has no output layer.
  at::Tensor output_kernel_;
  at::Tensor output_bias_;
};

}  // namespace discern
