// Each block writes its output directly in the im2col layout of the next block's convolution. A block
// therefore takes one matrix product, one reduction and one element-wise kernel forward, and two matrix
// products, two reductions and one element-wise kernel backward.

#include "worker/kernels/differentiable_layer.h"
#include "worker/kernels/gpu/conv_block_kernels.h"
#include "worker/kernels/gpu/gemm_convolution.h"
#include "worker/kernels/gpu/layers.h"

namespace discern::gpu {
namespace {

// One block's state from the forward pass to the backward pass.
struct Layer {
  ConvBlock block;
  GemmConvolution convolution;
  at::Tensor norm_workspace;
  ConvBlockBatch batch;
  // These own the memory that the views of `batch` point to.
  GemmOperand input = {};
  OwnedTensorView convolved = {};
  OwnedTensorView output_gradient = {};
  GemmOperand gradient = {};
  // The gradients of the block's weights. The last two are undefined if it has no such weights.
  at::Tensor kernel_gradient = {};
  at::Tensor shift_gradient = {};
  at::Tensor scale_gradient = {};
  at::Tensor bias_gradient = {};
};

ConvBlockBatch MakeConvBlockBatch(const ConvBlock& block, int64_t layer_index, int64_t sample_count,
                                  const ForwardOptions& options, double* norm_workspace) {
  const ConvBlockConfig& config = block.config;
  return {.output_channels = static_cast<int>(config.output_channels),
          .convolved_positions = Divisor(config.convolved_positions()),
          .output_positions = Divisor(config.output_positions()),
          .pool_size = static_cast<int>(config.pool_size),
          .pool_stride = static_cast<int>(config.pool_stride),
          .has_batch_norm = config.has_batch_norm,
          .type = config.type,
          .activation = config.type == ConvBlockType::kReluThenNorm ? Activation::kLinear : config.activation,
          .dropout = config.dropout,
          .layer_index = layer_index,
          .dropout_seed = options.dropout_seed,
          .norm = MakeNormChannels(block, sample_count * config.convolved_positions(), norm_workspace),
          .bias = config.has_bias_before_norm() ? block.bias.const_data_ptr<float>() : nullptr};
}

// Consecutive convolution blocks applied to one batch. Its inputs are those of ListDifferentiableInputs.
class GpuConvStack : public DifferentiableLayer {
 public:
  GpuConvStack(const at::Tensor& x, std::span<const ConvBlock> blocks, const ForwardOptions& options)
      : x_(x), sample_count_(x.size(0)), options_(options) {
    layers_.reserve(blocks.size());
    for (int64_t i = 0; i < std::ssize(blocks); ++i) {
      const ConvBlock& block = blocks[i];
      const at::Tensor workspace =
          x.new_empty({kNormWorkspaceSize * block.config.output_channels}, at::kDouble);
      layers_.push_back(
          {block,
           GemmConvolution(block, i > 0 ? blocks[i - 1].config.output_channels : block.config.input_channels,
                           sample_count_, x.options()),
           workspace, MakeConvBlockBatch(block, i, sample_count_, options, workspace.data_ptr<double>())});
    }
  }

  at::Tensor Forward() override {
    std::vector<GemmConvolution*> convolutions;
    convolutions.reserve(layers_.size());
    for (Layer& layer : layers_) convolutions.push_back(&layer.convolution);
    GemmConvolution::PackWeights(convolutions, options_.training);

    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = layers_[i];
      RunForward(i);
      if (options_.training) continue;
      if (i >= 2) Release(layers_[i - 2]);
      if (layer.batch.has_batch_norm)
        Launch(x_.device(), layer.batch.output_channels, FoldRunningStatisticsKernel{layer.batch.norm});
    }
    const ConvBlockBatch& last = layers_.back().batch;
    return Materialize(BlockOutputSource<>{last}, last.output_positions.value(), last.output_channels);
  }

  std::vector<at::Tensor> Backward(const at::Tensor& dy, bool needs_input_gradient) override {
    std::vector<at::Tensor> gradients = {at::Tensor()};
    const auto add_gradient = [&](const at::Tensor& weights) {
      return gradients.emplace_back(weights.new_empty(weights.sizes()));
    };
    for (Layer& layer : layers_) {
      layer.kernel_gradient = add_gradient(layer.block.kernel);
      layer.shift_gradient = add_gradient(layer.block.shift);
      if (layer.block.config.has_batch_norm) layer.scale_gradient = add_gradient(layer.block.scale);
      if (layer.block.config.has_bias_before_norm()) layer.bias_gradient = add_gradient(layer.block.bias);
    }

    SideStream side_stream(x_.device());
    OwnedTensorView dx = MakeTensorView(dy, dy.size(1), layers_.back().batch.output_channels);
    for (size_t i = layers_.size(); i-- > 0;)
      dx = RunBackward(i, dx, i > 0 || needs_input_gradient, side_stream);
    side_stream.Join();
    const ConvBlockConfig& first = layers_[0].block.config;
    if (needs_input_gradient)
      gradients[0] = Materialize(SumSource<>{dx.view}, first.positions, first.input_channels);
    return gradients;
  }

 private:
  // Whether the next block adds block i's input to its output.
  bool StartsResidualBlock(size_t i) const {
    return i + 1 < layers_.size() && layers_[i + 1].block.config.ends_residual_block;
  }
  // Whether a skip connection reads block i's input.
  bool ReusesInput(size_t i) const { return layers_[i].block.config.adds_input || StartsResidualBlock(i); }

  TensorView GetStackInput() const {
    return MakeTensorView(x_, x_.size(1), layers_[0].block.config.input_channels).view;
  }

  // Frees the layer's activations and their gradients.
  static void Release(Layer& layer) {
    layer.input = layer.gradient = {};
    layer.convolved = layer.output_gradient = {};
  }

  // Returns an uninitialized [samples, positions, channels rounded up to the vector width].
  OwnedTensorView AllocateTensor(int64_t positions, int64_t channels) const {
    const int64_t width = RoundUpToVectorWidth(channels);
    return MakeTensorView(x_.new_empty({sample_count_, positions * width}), positions * width, width);
  }

  // Evaluates `source` into a new tensor of [samples, positions * channels].
  template <class Source>
  at::Tensor Materialize(const Source& source, int64_t positions, int64_t channels) const {
    at::Tensor values = x_.new_empty({sample_count_, positions * channels});
    WriteIm2Col(source, {static_cast<int>(positions)}, sample_count_,
                MakeTensorView(values, positions * channels, channels));
    return values;
  }

  // Runs block i's convolution and, in training, computes its batch statistics.
  void RunForward(size_t i) {
    Layer& layer = layers_[i];
    layer.input =
        i > 0 ? layer.convolution.WriteInput(BlockOutputSource<>{layers_[i - 1].batch}, ReusesInput(i))
              : layer.convolution.WriteInput(SumSource<>{GetStackInput()}, ReusesInput(i));
    layer.convolved = layer.convolution.Convolve(layer.input);
    layer.batch.convolved = layer.convolved.view;
    if (layer.block.config.adds_input) layer.batch.input = layer.input.plain.view;
    if (layer.block.config.ends_residual_block) layer.batch.skip = layers_[i - 1].input.plain.view;
    layer.batch.SelectVariant();
    if (options_.training && layer.batch.has_batch_norm) {
      SumRows(x_.device(), sample_count_ * layer.batch.convolved_positions.value(),
              layer.batch.output_channels, BatchStatisticsKernel<>{layer.batch, options_.momentum});
    }
  }

  // Computes the gradients of block i's weights. If `needs_input_gradient`, returns the gradient of its
  // input, through the convolution and any skip connection.
  OwnedTensorView RunBackward(size_t i, const OwnedTensorView& output_gradient, bool needs_input_gradient,
                              SideStream& side_stream) {
    Layer& layer = layers_[i];
    layer.output_gradient = output_gradient;
    layer.batch.output_gradient = output_gradient.view;
    layer.batch.SelectVariant();
    SumRows(
        x_.device(), sample_count_ * layer.batch.output_positions.value(), layer.batch.output_channels,
        NormGradientKernel<>{layer.batch, layer.shift_gradient.data_ptr<float>(),
                             layer.batch.has_batch_norm ? layer.scale_gradient.data_ptr<float>() : nullptr});
    layer.gradient =
        layer.convolution.WriteGradient(ConvolutionGradientSource<>{layer.batch}, needs_input_gradient);
    side_stream.Join();
    if (i + 2 < layers_.size()) Release(layers_[i + 2]);
    // The previous block's backward pass does not depend on these, so they run concurrently with it.
    side_stream.Start([&] {
      layer.convolution.ComputeKernelGradient(layer.input, layer.gradient, layer.kernel_gradient);
      if (layer.bias_gradient.defined()) SumBiasGradient(layer);
    });
    if (!needs_input_gradient) return {};

    OwnedTensorView dx = layer.convolution.ComputeInputGradient(layer.gradient);
    const auto materialize = [&](const auto& source, const ConvBlockBatch& block) {
      const int positions = block.output_positions.value();
      return WriteIm2Col(source, {positions}, sample_count_,
                         AllocateTensor(positions, block.output_channels));
    };
    if (layer.block.config.adds_input) {
      const OwnedTensorView dz =
          materialize(ConvolutionGradientSource<>{layer.batch, /*is_gradient_of_z=*/true}, layer.batch);
      dx = materialize(SumSource<>{dx.view, dz.view}, layer.batch);
    }
    if (StartsResidualBlock(i))
      dx = materialize(SumSource<>{dx.view, layers_[i + 1].batch.output_gradient}, layers_[i + 1].batch);
    return dx;
  }

  // The sum includes the rows of padding, which are zero.
  static void SumBiasGradient(const Layer& layer) {
    const OwnedTensorView& padded_gradient = layer.gradient.plain;
    const int width = padded_gradient.view.channels;
    SumRows(padded_gradient.tensor.device(), padded_gradient.tensor.numel() / width,
            layer.batch.output_channels,
            BiasGradientKernel{MakeTensorView(padded_gradient.tensor, width, width).view,
                               layer.bias_gradient.data_ptr<float>()});
  }

  const at::Tensor x_;
  const int64_t sample_count_;
  const ForwardOptions options_;
  std::vector<Layer> layers_;
};

}  // namespace

at::Tensor ApplyConvBlocks(const at::Tensor& x, std::span<const ConvBlock> blocks,
                           const ForwardOptions& options) {
  if (blocks.empty()) return x;
  const at::Tensor input = x.contiguous();
  auto stack = std::make_unique<GpuConvStack>(input.detach(), blocks, options);
  return options.training ? ApplyWithAutograd(std::move(stack), ListDifferentiableInputs(input, blocks))
                          : stack->Forward();
}

}  // namespace discern::gpu
