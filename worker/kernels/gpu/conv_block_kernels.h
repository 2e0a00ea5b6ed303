// The kernels that a convolution block runs between its matrix products. The host constructs each as
// kGeneric, and Specialize replaces it by the variant that its batch has selected.
#pragma once

#include "worker/kernels/gpu/conv_block_batch.h"

namespace discern {

// Returns the kUnrollFactor of `variant`, given the `factor` of the variants that do the least work per row.
constexpr int SelectUnrollFactor(ConvBlockVariant variant, int factor) {
  return variant == ConvBlockVariant::kGeneric || variant == ConvBlockVariant::kUnpooled ? 1
         : variant == ConvBlockVariant::kPooledRelu                                      ? factor / 2
                                                                                         : factor;
}

// A source for Im2ColKernel that computes the block's output.
template <ConvBlockVariant kVariant = ConvBlockVariant::kGeneric>
struct BlockOutputSource {
  static constexpr bool kHasVariants = true;
  static constexpr int kUnrollFactor = SelectUnrollFactor(kVariant, 4);

  ConvBlockBatch batch;

  template <class Visit>
  void Specialize(const Visit& visit) const {
    batch.VisitVariant<discern::BlockOutputSource>(visit);
  }

  DISCERN_INLINE Float8 operator()(TensorIndex index) const {
    const ConvBlockBatch block = batch.SpecializeFor<kVariant>();
    return block.ApplyDropout(EvaluateActivation(block.activation, block.Pool(index).normalized).first,
                              index) +
           block.skip.LoadOrZero(index);
  }
};

// A source for Im2ColKernel that computes the gradient of the convolution's result.
template <ConvBlockVariant kVariant = ConvBlockVariant::kGeneric>
struct ConvolutionGradientSource {
  static constexpr bool kHasVariants = true;
  static constexpr int kUnrollFactor = SelectUnrollFactor(kVariant, 2);

  ConvBlockBatch batch;
  // Computes the gradient of z instead, which differs only for ConvBlockType::kReluThenNorm.
  bool is_gradient_of_z = false;

  template <class Visit>
  void Specialize(const Visit& visit) const {
    batch.VisitVariant<discern::ConvolutionGradientSource>(visit, is_gradient_of_z);
  }

  DISCERN_INLINE Float8 operator()(TensorIndex index) const {
    const ConvBlockBatch block = batch.SpecializeFor<kVariant>();
    const Float8 convolved = block.convolved.Load(index);
    const Float8 z = block.ComputeZ(convolved, index);
    const Float8 gradient = block.ComputeNormOutputGradient(z, index) * block.LoadScale(index) +
                            z * block.LoadChannels(block.norm.slope, index, block.has_batch_norm) +
                            block.LoadChannels(block.norm.offset, index, block.has_batch_norm);
    if (block.type != ConvBlockType::kReluThenNorm) return gradient;
    return gradient * MapLanes([&](float derivative) { return is_gradient_of_z ? 1 : derivative; },
                               block.ApplyBiasAndRelu(convolved, index).second);
  }
};

// For Launch, with an index for each channel.
struct FoldRunningStatisticsKernel {
  NormChannels norm;

  DISCERN_INLINE void operator()(int64_t channel) const { norm.FoldRunningStatistics(channel); }
};

// Computes the batch's mean and variance, and folds them into the norm. For SumRows, with a row for each
// position of each sample in the convolution's result.
template <ConvBlockVariant kVariant = ConvBlockVariant::kGeneric>
struct BatchStatisticsKernel {
  static constexpr bool kHasVariants = true;

  ConvBlockBatch batch;
  double momentum;

  template <class Visit>
  void Specialize(const Visit& visit) const {
    batch.VisitVariant<discern::BatchStatisticsKernel>(visit, momentum);
  }

  DISCERN_INLINE Float8Pair ComputeTerms(int row, int channel) const {
    const ConvBlockBatch block = batch.SpecializeFor<kVariant>();
    const auto [sample, position] = block.convolved_positions.Divide(row);
    const Float8 z = block.LoadZ({sample, position, channel}) - block.LoadPivots(channel);
    return {z, z * z};
  }
  DISCERN_INLINE void Finish(int channel, Moments sums) const {
    batch.norm.FoldBatchStatistics(channel, sums.AddPivot(batch.LoadPivot(channel), batch.norm.count),
                                   momentum);
  }
};

// Computes the gradients of the norm's shift and scale, and sets its slope and offset. For SumRows, with a
// row for each position of each sample in the output, whose gradient reaches only the maximum of its pooling
// window.
template <ConvBlockVariant kVariant = ConvBlockVariant::kGeneric>
struct NormGradientKernel {
  static constexpr bool kHasVariants = true;

  ConvBlockBatch batch;
  float* shift_gradient;
  float* scale_gradient;

  template <class Visit>
  void Specialize(const Visit& visit) const {
    batch.VisitVariant<discern::NormGradientKernel>(visit, shift_gradient, scale_gradient);
  }

  DISCERN_INLINE Float8Pair ComputeTerms(int row, int channel) const {
    const ConvBlockBatch block = batch.SpecializeFor<kVariant>();
    const auto [sample, position] = block.output_positions.Divide(row);
    const TensorIndex index = {sample, position, channel};
    const ConvBlockBatch::PoolMaximum best = block.Pool(index);
    const Float8 gradient = block.ApplyDropout(block.output_gradient.Load(index), index) *
                            EvaluateActivation(block.activation, best.normalized).second;
    return {gradient, gradient * (best.z - block.LoadPivots(channel))};
  }
  DISCERN_INLINE void Finish(int channel, Moments sums) const {
    if (batch.has_batch_norm) {
      scale_gradient[channel] =
          batch.norm.Backward(channel, {sums.first, sums.second + batch.LoadPivot(channel) * sums.first});
    }
    shift_gradient[channel] = static_cast<float>(sums.first);
  }
};

// Computes the gradient of the bias before the norm. For SumRows, with a row for each position.
struct BiasGradientKernel {
  // Viewed with one sample per row.
  TensorView convolution_gradient;
  float* gradient;

  DISCERN_INLINE Float8Pair ComputeTerms(int row, int channel) const {
    return {convolution_gradient.Load({row, 0, channel}), {}};
  }
  DISCERN_INLINE void Finish(int channel, Moments sums) const {
    gradient[channel] = static_cast<float>(sums.first);
  }
};

}  // namespace discern
