// The layers in plain LibTorch. Tests compare the fused layers with these, and a GPU runs InterpolateGrids
// and ApplyOutputLayer, which gpu/layers.h lacks. worker/kernels/layers.h has each function's contract.
#pragma once

#include "worker/kernels/layers.h"

namespace discern::reference {

// These run on any device.
at::Tensor ApplyActivation(const at::Tensor& x, Activation activation);
at::Tensor ApplyLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& options);
at::Tensor ApplyOutputLayer(const at::Tensor& x, const at::Tensor& kernel, const at::Tensor& bias);
at::Tensor ApplyExpansion(const at::Tensor& x, ExpansionConfig config, at::ScalarType type);
at::Tensor InterpolateGrids(const at::Tensor& x, const GridsConfig& config, const at::Tensor& table);

// These compute dropout masks on the host, and so throw if dropout is enabled and `x` is not on the CPU.
at::Tensor ApplyDropout(const at::Tensor& x, const ForwardOptions& options, int64_t layer_index, double rate);
at::Tensor ApplyConvBlocks(const at::Tensor& x, std::span<const ConvBlock> blocks,
                           const ForwardOptions& options);

}  // namespace discern::reference
