// The layers that a GPU runs: LibTorch's matrix products, with fused kernels between them. A CPU runs them
// only to test them. worker/kernels/layers.h has each function's contract. These accept any channel counts.
#pragma once

#include "worker/kernels/layers.h"
#include "worker/kernels/output_loss_options.h"

namespace discern::gpu {

at::Tensor ApplyConvBlocks(const at::Tensor& x, std::span<const ConvBlock> blocks,
                           const ForwardOptions& options);
at::Tensor ApplyLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& options);
at::Tensor ApplyExpansion(const at::Tensor& x, ExpansionConfig config, at::ScalarType type);
at::Tensor ApplyDropout(const at::Tensor& x, const ForwardOptions& options, int64_t layer_index, double rate);

// Returns the mean loss of ApplyOutputLayer(features, kernel, bias), as one fused layer that only this
// namespace has. `labels` has a uint8 class or a float64 target for each row of `features`. The contrastive
// loss ignores `kernel` and `bias`.
//
// The gradients are computed together with the loss, so the result must be differentiated directly, unscaled.
at::Tensor ComputeOutputLoss(const at::Tensor& features, const at::Tensor& kernel, const at::Tensor& bias,
                             const at::Tensor& labels, OutputLossOptions options);

}  // namespace discern::gpu
