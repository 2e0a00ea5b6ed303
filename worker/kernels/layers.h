// The layer interface: each layer's weights, and the contract of the function that applies it. Three
// namespaces implement these functions under the same names, each in the subdirectory of its name:
//
//   cpu        Fused vector code for a CPU.
//   gpu        LibTorch's matrix products, with fused kernels between them.
//   reference  Plain LibTorch, which tests compare the other two with.
//
// Activations are float32 or bf16, and weights are always float32. A function throws if its arguments' sizes
// do not match. In training, its result can be differentiated once.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "common/models/layer_configs.h"
#include "worker/kernels/forward_options.h"
#include "worker/kernels/norm_channels.h"

namespace discern {

// A convolution block and its weights.
struct ConvBlock {
  ConvBlockConfig config;
  // [kernel_size, input_channels, output_channels].
  at::Tensor kernel;
  // The remaining tensors are [output_channels]. Without batch norm, `shift` is the bias and the others are
  // undefined.
  at::Tensor shift;
  at::Tensor scale;
  at::Tensor running_mean;
  at::Tensor running_variance;
  // Defined only if config.has_bias_before_norm().
  at::Tensor bias = {};
};

// One direction of an LSTM layer and its weights. The gates are in the order of Keras and PyTorch: input,
// forget, candidate, output.
struct Lstm {
  LstmConfig config;
  // [input_channels + cells, 4 * cells].
  at::Tensor kernel;
  // [4 * cells].
  at::Tensor bias;
};

// ApplyConvBlocks: applies `blocks` in order to `x`, which is [samples, positions * channels]. The result has
// the same layout and type. Block i has layer index i for dropout. Training updates the running statistics.
using ConvStackFunction = at::Tensor(const at::Tensor& x, std::span<const ConvBlock> blocks,
                                     const ForwardOptions& options);

// ApplyLstm: maps `x`, which is [samples, steps * input_channels], to [samples, cells] or, with
// `returns_sequence`, [samples, steps * cells] of the same type. The cell state is float32.
using LstmFunction = at::Tensor(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& options);

// ApplyOutputLayer: multiplies `x`, which is [samples, features], by a [features, 1] `kernel` and adds a [1]
// `bias`. The result is float32 [samples], since a weak distinguisher's log-odds differ by less than the
// resolution of bf16.
using OutputLayerFunction = at::Tensor(const at::Tensor& x, const at::Tensor& kernel, const at::Tensor& bias);

// ApplyExpansion: encodes `x`, which is float64 [samples, 1] from 0 to 1, as [samples, config.count] of
// `type`.
using ExpansionFunction = at::Tensor(const at::Tensor& x, ExpansionConfig config, at::ScalarType type);

// InterpolateGrids: encodes `x`, which is float64 [samples, 1] from 0 to 1, as float32
// [samples, grids * features]. `table` is [nodes, features], with each grid's nodes after the previous
// grid's.
using GridsFunction = at::Tensor(const at::Tensor& x, const GridsConfig& config, const at::Tensor& table);

// ApplyDropout: zeroes the values of `x` that Dropout::ForLayer selects, and scales the others. Returns `x`
// if `rate` is 0 or `options` has no dropout seed.
using DropoutFunction = at::Tensor(const at::Tensor& x, const ForwardOptions& options, int64_t layer_index,
                                   double rate);

// The tensors that ApplyConvBlocks computes gradients for, in order: `x`, and then each block's kernel,
// shift, scale (if it has batch norm) and bias (if it has one before the norm).
std::vector<at::Tensor> ListDifferentiableInputs(const at::Tensor& x, std::span<const ConvBlock> blocks);

// The doubles per output channel that MakeNormChannels needs.
inline constexpr int64_t kNormWorkspaceSize = 4;

// Returns pointers to `block`'s norm weights and to scratch arrays in `workspace`, which must be on the
// block's device. `count` is the number of values per channel in the batch.
NormChannels MakeNormChannels(const ConvBlock& block, int64_t count, double* workspace);

}  // namespace discern
