// The hyperparameters of each type of layer, which determine what it computes apart from its weights.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace discern {

// The enumerators have the values of v1::Activation.
enum class Activation : uint8_t { kRelu = 1, kElu, kSelu, kSoftsign, kTanh, kSigmoid, kLinear };

// What a convolution reads beyond the ends of its input.
enum class Padding : uint8_t {
  // Zeros on both sides, as in TensorFlow's "same". If their count is odd, the right side has one more.
  kSame,
  // No padding: only windows that lie inside the input produce an output.
  kNone,
  // As many zeros as kSame, all on the left.
  kCausal,
  // As many values as kSame, which wrap around from the other end of the input.
  kCircular,
};

// The operations of a convolution block, and their order.
enum class ConvBlockType : uint8_t {
  // Convolution, batch norm or a bias, activation, max pooling, dropout, and the skip connection of
  // `ends_residual_block`. It does not support `adds_input`.
  kNormThenActivation,
  // DBitNet's order: convolution, bias, ReLU, the skip connection of `adds_input`, batch norm, and dropout.
  // It
  // requires `has_batch_norm`, ignores `activation`, and supports neither pooling nor `ends_residual_block`.
  kReluThenNorm,
};

// A one-dimensional convolution and the element-wise operations that follow it. It reads a sample as
// [position][input channel], so with one position it is a dense layer.
struct ConvBlockConfig {
  // The length of the input.
  int64_t positions = 1;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t kernel_size = 1;
  int64_t stride = 1;
  // If false, the block has a bias instead.
  bool has_batch_norm = true;
  Activation activation = Activation::kRelu;
  int64_t pool_size = 1;
  int64_t pool_stride = 1;
  // The fraction of the outputs that training drops.
  double dropout = 0;
  // Adds the previous block's input to this block's output.
  bool ends_residual_block = false;
  // The distance between the input positions that adjacent kernel elements read.
  int64_t dilation = 1;
  Padding padding = Padding::kSame;
  ConvBlockType type = ConvBlockType::kNormThenActivation;
  // Adds this block's own input before the batch norm.
  bool adds_input = false;

  int64_t dilated_kernel_size() const { return (kernel_size - 1) * dilation + 1; }
  // The length of the convolution's output, before pooling.
  int64_t convolved_positions() const {
    return (positions - (padding == Padding::kNone ? dilated_kernel_size() : 1)) / stride + 1;
  }
  int64_t total_padding() const {
    return std::max<int64_t>((convolved_positions() - 1) * stride + dilated_kernel_size() - positions, 0);
  }
  int64_t left_padding() const { return padding == Padding::kCausal ? total_padding() : total_padding() / 2; }
  bool has_pooling() const { return pool_size > 1 || pool_stride > 1; }
  // The length of the block's output, after pooling.
  int64_t output_positions() const { return (convolved_positions() - pool_size) / pool_stride + 1; }
  // Whether the block has a bias in addition to its batch norm.
  bool has_bias_before_norm() const { return type == ConvBlockType::kReluThenNorm; }
};

// One direction of one LSTM layer. It reads a sample as [step][input channel].
struct LstmConfig {
  // The length of the sequence.
  int64_t steps = 0;
  int64_t input_channels = 0;
  // The size of the hidden state.
  int64_t cells = 0;
  Activation activation = Activation::kTanh;
  // Processes the steps from last to first.
  bool is_reversed = false;
  // Outputs [step][cell] instead of only the final hidden state.
  bool returns_sequence = false;
};

// Encodes a real x as the values k * x, for k from 1 to `count`.
struct ExpansionConfig {
  int64_t count = 0;
  // Keeps only the fractional part of each value.
  bool fractions = false;
};

// Encodes a real from 0 to 1 as kFeatureCount values per grid, by linear interpolation between the learned
// values at the grid's nodes.
struct GridsConfig {
  static constexpr int64_t kFeatureCount = 4;

  // The cell count of each grid. A grid has one more node than cells.
  std::vector<int64_t> cells;
};

}  // namespace discern
