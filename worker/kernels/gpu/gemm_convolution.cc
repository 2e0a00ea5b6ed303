#include "worker/kernels/gpu/gemm_convolution.h"

#include <ATen/ops/bmm.h>

namespace discern::gpu {
namespace {

// Approximately the multiprocessor count of a large GPU, and the number of results that each computes at a
// time.
constexpr int64_t kMaxTiles = 128;
constexpr int64_t kTileSize = int64_t{128} * 128;
constexpr int64_t kMinPartitionRows = 256;

// Whether the window of each output position starts one position after the previous window.
bool RowsCanOverlap(const ConvBlockConfig& config) {
  return config.stride == 1 && config.dilation == 1 &&
         (config.kernel_size == 1 || config.padding == Padding::kSame || config.padding == Padding::kCausal);
}

ConvolutionGeometry GetGeometry(const ConvBlockConfig& config) {
  return {.input_positions = static_cast<int>(config.positions),
          .output_positions = static_cast<int>(config.convolved_positions()),
          .kernel_size = static_cast<int>(config.kernel_size),
          .stride = static_cast<int>(config.stride),
          .dilation = static_cast<int>(config.dilation),
          .left_padding = static_cast<int>(config.left_padding()),
          .circular = config.padding == Padding::kCircular};
}

// Returns the layout of the convolution's input or, if `reversed`, of its result's gradient. `groups` is the
// number of the previous block's positions that form one input position.
Im2ColLayout MakeIm2ColLayout(const ConvBlockConfig& config, int groups, bool reversed) {
  const ConvolutionGeometry geometry = GetGeometry(config);
  const int kernel_size = geometry.kernel_size;
  const int input_positions = geometry.input_positions * groups;
  const int positions = reversed ? geometry.output_positions : input_positions;
  if (RowsCanOverlap(config)) {
    const int left_padding = geometry.left_padding;
    return {positions, positions + kernel_size - 1, true,
            reversed ? kernel_size - 1 - left_padding : left_padding};
  }
  return {.positions = positions,
          .slot_count = (reversed ? input_positions : geometry.output_positions) * kernel_size,
          .overlap = false,
          .geometry = geometry,
          .reversed = reversed};
}

// Views `rows` rows of `depth` values, `pitch` apart, as [batches, rows / batches, depth]. Row r is in batch
// r % batches, so that the rows of one batch do not overlap, which cuBLAS would reject.
at::Tensor MakeBatchedRows(const at::Tensor& values, int64_t rows, int64_t pitch, int64_t depth,
                           int64_t batches) {
  return values.as_strided({batches, rows / batches, depth}, {pitch, batches * pitch, 1});
}

}  // namespace

OwnedTensorView MakeTensorView(const at::Tensor& tensor, int64_t sample_pitch, int64_t channels,
                               int64_t skipped_positions) {
  const at::Tensor values = tensor.view({-1}).slice(0, skipped_positions * channels);
  return {values,
          {values.data_ptr(), values.scalar_type() == at::kBFloat16, NarrowCount(sample_pitch),
           static_cast<int>(channels)}};
}

at::Tensor MultiplyToFloat(const at::Tensor& a, const at::Tensor& b) {
  // LibTorch has a product of bf16 operands with a float32 result only on a GPU.
  if (a.is_cuda() && a.scalar_type() != at::kFloat) return at::bmm(a, b, at::kFloat);
  return at::bmm(a.to(at::kFloat), b.to(at::kFloat));
}

GemmConvolution::GemmConvolution(const ConvBlock& block, int64_t channels, int64_t sample_count,
                                 at::TensorOptions options)
    : kernel_(block.kernel),
      packed_shape_{static_cast<int>(block.config.kernel_size),
                    static_cast<int>(block.config.input_channels / channels), static_cast<int>(channels),
                    static_cast<int>(block.config.output_channels)},
      sample_count_(sample_count),
      options_(options),
      forward_layout_(MakeIm2ColLayout(block.config, packed_shape_.groups, false)),
      backward_layout_(MakeIm2ColLayout(block.config, packed_shape_.groups, true)),
      forward_rows_(forward_layout_.overlap ? backward_layout_.slot_count
                                            : block.config.convolved_positions()),
      backward_rows_(forward_layout_.overlap ? backward_layout_.slot_count : block.config.positions) {
  TORCH_CHECK(kernel_.is_contiguous() && block.config.input_channels % channels == 0 &&
              packed_shape_.size() <= INT_MAX);
  TORCH_CHECK(packed_shape_.groups == 1 || (forward_layout_.overlap && block.config.kernel_size == 1));
  const int64_t max_partition_count =
      std::min(sample_count * forward_rows_ / kMinPartitionRows,
               kMaxTiles * kTileSize / std::max(packed_shape_.size(), kTileSize));
  partition_count_ =
      std::max<int64_t>(max_partition_count / block.config.kernel_size, 1) * block.config.kernel_size;
}

void GemmConvolution::PackWeights(std::span<GemmConvolution* const> convolutions, bool training) {
  PackWeightsKernel pack_kernel = {};
  for (size_t first = 0; first < convolutions.size(); first += pack_kernel.jobs.size()) {
    int end = 0;
    for (size_t i = 0; i < std::min(pack_kernel.jobs.size(), convolutions.size() - first); ++i) {
      GemmConvolution& convolution = *convolutions[first + i];
      const PackedShape& shape = convolution.packed_shape_;
      convolution.packed_ = at::empty({shape.rows(), shape.columns()}, convolution.options_);
      pack_kernel.jobs[i] = {shape,
                             convolution.kernel_.const_data_ptr<float>(),
                             MakeTensorView(convolution.packed_, shape.columns(), shape.columns()).view,
                             {},
                             end += static_cast<int>(shape.size() / kVectorWidth)};
      if (!training) continue;
      if (shape.kernel_size == 1) {
        convolution.reversed_ = convolution.packed_.t();
        continue;
      }
      convolution.reversed_ =
          at::empty({int64_t{shape.kernel_size} * shape.columns(), shape.rows_per_kernel_index()},
                    convolution.options_);
      pack_kernel.jobs[i].reversed = MakeTensorView(convolution.reversed_, shape.size() / shape.kernel_size,
                                                    shape.rows_per_kernel_index())
                                         .view;
    }
    Launch(convolutions[0]->options_.device(), end, pack_kernel);
  }
}

OwnedTensorView GemmConvolution::AllocateTensor(Im2ColLayout layout, int64_t channels) const {
  const int64_t extra_rows =
      partition_count_ * packed_shape_.kernel_size * packed_shape_.groups + packed_shape_.kernel_size;
  const int64_t width = RoundUpToVectorWidth(channels);
  return MakeTensorView(at::empty({sample_count_ * layout.slot_count + extra_rows, width}, options_),
                        layout.slot_count * width, width);
}

OwnedTensorView GemmConvolution::Multiply(const OwnedTensorView& windows, const at::Tensor& kernel,
                                          int64_t sample_rows, int64_t channels) const {
  const int64_t rows = RoundUpRowCount(sample_rows);
  const int64_t batches = forward_layout_.overlap ? packed_shape_.kernel_size : 1;
  const int64_t columns = kernel.size(1);
  const at::Tensor result = at::empty({rows, columns}, options_);
  at::Tensor out = MakeBatchedRows(result, rows, columns, columns, batches);
  at::bmm_out(out, MakeBatchedRows(windows.tensor, rows, kernel.size(0) / batches, kernel.size(0), batches),
              kernel.expand({batches, -1, -1}));
  return MakeTensorView(result, sample_rows * columns, RoundUpToVectorWidth(channels));
}

OwnedTensorView GemmConvolution::Convolve(const GemmOperand& input) const {
  return Multiply(input.windows, packed_, forward_rows_, packed_shape_.output_channels);
}

OwnedTensorView GemmConvolution::ComputeInputGradient(const GemmOperand& gradient) const {
  return Multiply(gradient.windows, reversed_, backward_rows_, packed_shape_.group_inputs);
}

// The input's rows that straddle two samples are multiplied by the zeros that pad the gradient.
void GemmConvolution::ComputeKernelGradient(const GemmOperand& input, const GemmOperand& gradient,
                                            const at::Tensor& out) const {
  const PackedShape& shape = packed_shape_;
  const int64_t rows = RoundUpRowCount(forward_rows_);
  const int64_t pitch = forward_layout_.overlap ? shape.rows_per_kernel_index() : shape.rows();
  const at::Tensor partial_sums = MultiplyToFloat(
      MakeBatchedRows(input.windows.tensor, rows, pitch, shape.rows(), partition_count_).mT(),
      MakeBatchedRows(gradient.plain.tensor, rows, shape.columns(), shape.columns(), partition_count_));
  SumRows(out.device(), partition_count_, static_cast<int>(shape.size()),
          SumWeightGradientsKernel{shape, MakeTensorView(partial_sums, shape.size(), shape.size()).view,
                                   out.data_ptr<float>()});
}

}  // namespace discern::gpu
