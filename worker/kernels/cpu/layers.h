// The fused layers for a CPU. worker/kernels/layers.h has each function's contract. They run on LibTorch's
// thread pool, and for a given thread count and instruction set their results are deterministic.
#pragma once

#include "worker/kernels/layers.h"

namespace discern::cpu {

// In bf16, each block's output_channels must be even.
at::Tensor ApplyConvBlocks(const at::Tensor& x, std::span<const ConvBlock> blocks,
                           const ForwardOptions& options);

// In bf16, input_channels and cells must be even.
at::Tensor ApplyLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& options);

at::Tensor ApplyOutputLayer(const at::Tensor& x, const at::Tensor& kernel, const at::Tensor& bias);
at::Tensor ApplyExpansion(const at::Tensor& x, ExpansionConfig config, at::ScalarType type);
at::Tensor InterpolateGrids(const at::Tensor& x, const GridsConfig& config, const at::Tensor& table);

}  // namespace discern::cpu
