// A block's convolution and its two gradients, each as one batched matrix product (GEMM) of operands in
// im2col layout.
#pragma once

#include "worker/kernels/gpu/gemm_convolution_kernels.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/kernels/layers.h"

namespace discern::gpu {

// A TensorView, and the tensor that owns its memory.
struct OwnedTensorView {
  at::Tensor tensor;
  TensorView view;
};

// Views the contiguous `tensor` as samples that are `sample_pitch` elements apart, with `channels` per
// position. The view starts `skipped_positions` positions into the tensor.
OwnedTensorView MakeTensorView(const at::Tensor& tensor, int64_t sample_pitch, int64_t channels,
                               int64_t skipped_positions = 0);

// Returns the product of [batches, m, k] and [batches, k, n] as float32, for float32 or bf16 operands.
at::Tensor MultiplyToFloat(const at::Tensor& a, const at::Tensor& b);

// Writes `sample_count` samples of `source` to `to` in `layout`, fills the rest of `to` with zeros, and
// returns it.
template <class Source>
OwnedTensorView WriteIm2Col(const Source& source, Im2ColLayout layout, int64_t sample_count,
                            OwnedTensorView to) {
  MapRows(to.tensor.device(), to.tensor.numel() / to.view.channels, to.view.channels,
          Im2ColKernel<Source>{source, layout, Divisor(layout.slot_count), static_cast<int>(sample_count),
                               to.view});
  return to;
}

// One operand of a matrix product: `windows` in im2col layout and, if requested, `plain` with one slot per
// position.
struct GemmOperand {
  OwnedTensorView windows;
  OwnedTensorView plain;
};

// One block's convolution for one batch.
class GemmConvolution {
 public:
  // The input arrives with `channels` per position. That differs from the block's input_channels if it is a
  // dense layer, which reads all the previous block's positions as one.
  GemmConvolution(const ConvBlock& block, int64_t channels, int64_t sample_count, at::TensorOptions options);

  // Converts the kernels of `convolutions` to the activations' type and pads them. Must be called before
  // Convolve, and with `training` before ComputeInputGradient.
  static void PackWeights(std::span<GemmConvolution* const> convolutions, bool training);

  // WriteInput and WriteGradient evaluate an Im2ColKernel source into an operand: the convolution's input, or
  // the gradient of its result.
  template <class Source>
  GemmOperand WriteInput(const Source& source, bool needs_plain) const {
    return WriteOperand(source, forward_layout_, packed_shape_.group_inputs, needs_plain,
                        /*needs_windows=*/true);
  }
  template <class Source>
  GemmOperand WriteGradient(const Source& source, bool needs_input_gradient) const {
    return WriteOperand(source, backward_layout_, packed_shape_.output_channels, /*needs_plain=*/true,
                        needs_input_gradient);
  }

  OwnedTensorView Convolve(const GemmOperand& input) const;
  OwnedTensorView ComputeInputGradient(const GemmOperand& gradient) const;
  // Writes the gradient of the block's kernel to `out`.
  void ComputeKernelGradient(const GemmOperand& input, const GemmOperand& gradient,
                             const at::Tensor& out) const;

 private:
  // Returns an uninitialized tensor for the batch in `layout`, with enough extra rows for RoundUpRowCount.
  OwnedTensorView AllocateTensor(Im2ColLayout layout, int64_t channels) const;
  // Multiplies `sample_rows` rows of `windows` per sample by `kernel`. The result has `channels` per
  // position.
  OwnedTensorView Multiply(const OwnedTensorView& windows, const at::Tensor& kernel, int64_t sample_rows,
                           int64_t channels) const;
  // Returns the batch's row count, rounded up to a multiple of `partition_count_`.
  int64_t RoundUpRowCount(int64_t sample_rows) const {
    return (sample_count_ * sample_rows + partition_count_ - 1) / partition_count_ * partition_count_;
  }

  template <class Source>
  GemmOperand WriteOperand(const Source& source, Im2ColLayout windows, int64_t channels, bool needs_plain,
                           bool needs_windows) const {
    const auto write = [&](const auto& from, Im2ColLayout layout) {
      return WriteIm2Col(from, layout, sample_count_, AllocateTensor(layout, channels));
    };
    if (windows.overlap) {
      const OwnedTensorView padded = write(source, windows);
      return {padded, MakeTensorView(padded.tensor, padded.view.sample_pitch, padded.view.channels,
                                     windows.left_padding)};
    }
    if (!needs_plain) return {write(source, windows), {}};
    // Windows that do not overlap repeat each value, which is cheaper to copy than to recompute.
    const OwnedTensorView plain = write(source, {windows.positions});
    return {needs_windows ? write(SumSource<>{plain.view}, windows) : OwnedTensorView(), plain};
  }

  at::Tensor kernel_;
  PackedShape packed_shape_;
  int64_t sample_count_;
  at::TensorOptions options_;
  Im2ColLayout forward_layout_;
  Im2ColLayout backward_layout_;
  // The rows per sample of the forward and the backward product. If windows overlap, the last few rows
  // straddle two samples and are discarded.
  int64_t forward_rows_;
  int64_t backward_rows_;
  // The kernel's gradient is a long sum into a small matrix, so the rows are split into this many partitions
  // to occupy the whole GPU.
  int64_t partition_count_;
  // The kernels of the forward and the backward product, which PackWeights sets.
  at::Tensor packed_;
  at::Tensor reversed_;
};

}  // namespace discern::gpu
