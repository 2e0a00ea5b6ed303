#include "worker/kernels/reference/layers.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/selu.h>

#include <utility>

namespace discern::reference {
namespace {

// Views `x` as conv2d's [rows, channels, 1, positions], with the channels last in memory.
at::Tensor ToImage(const at::Tensor& x, int64_t rows, int64_t channels) {
  return x.reshape({rows, 1, -1, channels}).permute({0, 3, 1, 2});
}

// Converts the layout of ToImage to [rows * positions, channels].
at::Tensor FromImage(const at::Tensor& image) { return image.permute({0, 2, 3, 1}).flatten(0, 2); }

// Returns the convolution of `x` with the block's kernel, as [rows * positions, output_channels].
at::Tensor Convolve(const at::Tensor& x, const ConvBlock& block) {
  const ConvBlockConfig& config = block.config;
  if (config.kernel_size == 1 && config.stride == 1)
    return x.reshape({-1, config.input_channels}).mm(block.kernel.to(x.scalar_type()).squeeze(0));
  at::Tensor padded = x;
  int64_t left_padding = config.left_padding();
  const int64_t right_padding = config.total_padding() - left_padding;
  if (config.padding == Padding::kCircular) {
    padded = at::cat({x.slice(1, x.size(1) - left_padding * config.input_channels), x,
                      x.slice(1, 0, right_padding * config.input_channels)},
                     1);
    left_padding = 0;
  } else if (right_padding != left_padding) {
    // conv2d can only pad both sides equally.
    padded = at::constant_pad_nd(
        x, {std::exchange(left_padding, 0) * config.input_channels, right_padding * config.input_channels});
  }
  const at::Tensor kernel = block.kernel.unsqueeze(0)
                                .permute({3, 2, 0, 1})
                                .to(x.scalar_type(), /*non_blocking=*/false,
                                    /*copy=*/true, at::MemoryFormat::ChannelsLast);
  return FromImage(at::conv2d(ToImage(padded, x.size(0), config.input_channels), kernel, std::nullopt,
                              {1, config.stride}, at::IntArrayRef{0, left_padding}, {1, config.dilation}));
}

// Applies the block's batch norm, or its bias if it has none, to [rows * positions, channels].
at::Tensor Normalize(const at::Tensor& z, const ConvBlock& block, const ForwardOptions& options) {
  if (!block.config.has_batch_norm) return z.add(block.shift.to(z.scalar_type()));
  // Unlike cuDNN's, LibTorch's own batch norm accepts any number of rows, and bf16 with float32 statistics.
  return at::batch_norm(z, block.scale, block.shift, block.running_mean, block.running_variance,
                        options.training, options.momentum, kNormEpsilon, /*cudnn_enabled=*/false);
}

// A ConvBlockType::kNormThenActivation block, up to its dropout. Returns [rows * positions, output_channels].
at::Tensor ApplyNormThenActivation(const at::Tensor& x, const ConvBlock& block,
                                   const ForwardOptions& options) {
  const ConvBlockConfig& config = block.config;
  at::Tensor y = ApplyActivation(Normalize(Convolve(x, block), block, options), config.activation);
  if (!config.has_pooling()) return y;
  return FromImage(at::max_pool2d(ToImage(y, x.size(0), config.output_channels), {1, config.pool_size},
                                  {1, config.pool_stride}));
}

// A ConvBlockType::kReluThenNorm block, up to its dropout. Returns [rows * positions, output_channels].
at::Tensor ApplyReluThenNorm(const at::Tensor& x, const ConvBlock& block, const ForwardOptions& options) {
  at::Tensor z = Convolve(x, block).add(block.bias.to(x.scalar_type())).relu();
  if (block.config.adds_input) z = z.add(x.reshape(z.sizes()));
  return Normalize(z, block, options);
}

}  // namespace

at::Tensor ApplyActivation(const at::Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::kRelu:
      return x.relu();
    case Activation::kElu:
      return at::elu(x);
    case Activation::kSelu:
      return at::selu(x);
    case Activation::kSoftsign:
      return x.div(x.abs().add(1));
    case Activation::kTanh:
      return x.tanh();
    case Activation::kSigmoid:
      return x.sigmoid();
    case Activation::kLinear:
      break;
  }
  return x;
}

at::Tensor ApplyDropout(const at::Tensor& x, const ForwardOptions& options, int64_t layer_index,
                        double rate) {
  if (rate == 0 || options.dropout_seed == nullptr) return x;
  TORCH_CHECK(x.is_cpu(), "reference::ApplyDropout needs a CPU tensor");
  const Dropout dropout = options.GetDropout(layer_index, rate);
  const at::Tensor mask = x.new_empty(x.sizes(), at::kBool);
  auto* is_kept = mask.data_ptr<bool>();
  for (int64_t i = 0, count = x.numel(); i < count; ++i) is_kept[i] = dropout.IsKept(i);
  return x.mul(mask).mul(dropout.scale());
}

at::Tensor ApplyConvBlocks(const at::Tensor& x, std::span<const ConvBlock> blocks,
                           const ForwardOptions& options) {
  at::Tensor previous_input;
  at::Tensor input = x;
  for (int64_t i = 0; i < std::ssize(blocks); ++i) {
    const ConvBlockConfig& config = blocks[i].config;
    const auto apply_block =
        config.type == ConvBlockType::kReluThenNorm ? ApplyReluThenNorm : ApplyNormThenActivation;
    const at::Tensor y = ApplyDropout(apply_block(input, blocks[i], options).reshape({x.size(0), -1}),
                                      options, i, config.dropout);
    previous_input = std::exchange(input, config.ends_residual_block ? y.add(previous_input) : y);
  }
  return input;
}

at::Tensor ApplyLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& /*options*/) {
  const LstmConfig& config = lstm.config;
  const std::vector<at::Tensor> inputs = x.split(config.input_channels, 1);
  const at::Tensor kernel = lstm.kernel.to(x.scalar_type());
  std::vector<at::Tensor> outputs(config.steps);
  at::Tensor output = x.new_zeros({x.size(0), config.cells});
  at::Tensor state = output.to(at::kFloat);
  for (int64_t i = 0; i < config.steps; ++i) {
    const int64_t step = config.is_reversed ? config.steps - 1 - i : i;
    const std::vector<at::Tensor> gates =
        at::cat({inputs[step], output}, 1).mm(kernel).add(lstm.bias).chunk(4, 1);
    state = gates[1].sigmoid().mul(state).addcmul(gates[0].sigmoid(),
                                                  ApplyActivation(gates[2], config.activation));
    outputs[step] = output =
        gates[3].sigmoid().mul(ApplyActivation(state, config.activation)).to(x.scalar_type());
  }
  return config.returns_sequence ? at::cat(outputs, 1) : output;
}

at::Tensor ApplyOutputLayer(const at::Tensor& x, const at::Tensor& kernel, const at::Tensor& bias) {
  return bias.addmv(x.to(at::kFloat), kernel.view({-1}));
}

at::Tensor ApplyExpansion(const at::Tensor& x, ExpansionConfig config, at::ScalarType type) {
  const at::Tensor multiples = x.mul(at::arange(1, config.count + 1, x.options()));
  return (config.fractions ? multiples.frac() : multiples).to(type);
}

at::Tensor InterpolateGrids(const at::Tensor& x, const GridsConfig& config, const at::Tensor& table) {
  std::vector<at::Tensor> grid_features;
  int64_t first_node = 0;
  for (const int64_t cell_count : config.cells) {
    const at::Tensor coordinate = x.mul(cell_count);
    const at::Tensor cell = coordinate.floor().clamp_max(cell_count - 1);
    const at::Tensor node = cell.to(at::kLong).add(first_node).flatten();
    grid_features.push_back(table.index_select(0, node).lerp(table.index_select(0, node.add(1)),
                                                             coordinate.sub(cell).to(at::kFloat)));
    first_node += cell_count + 1;
  }
  return at::cat(grid_features, 1);
}

}  // namespace discern::reference
