// The element-wise arithmetic of one convolution block. Only the convolution's result is stored, and each
// kernel recomputes what it needs from that.
#pragma once

#include "worker/kernels/dropout.h"
#include "worker/kernels/gpu/activation.h"
#include "worker/kernels/gpu/divisor.h"
#include "worker/kernels/gpu/specialize.h"
#include "worker/kernels/norm_channels.h"

namespace discern {

// The configurations that the kernels are compiled for. All but kGeneric require full, aligned vectors of
// bf16, and have no branch between their loads.
enum class ConvBlockVariant : uint8_t {
  kGeneric,
  // kRelu, kSigmoid and kPooledRelu have no dropout. Only kPooledRelu pools, with a size and stride of 2.
  kRelu,
  kSigmoid,
  kPooledRelu,
  // ConvBlockType::kReluThenNorm without dropout.
  kReluThenNorm,
  // Any activation and any dropout, with no pooling.
  kUnpooled,
};

// One convolution block's parameters and tensors for one batch. z is the input of its batch norm or bias, and
// so is the convolution's result except in a ConvBlockType::kReluThenNorm block.
struct ConvBlockBatch {
  // These are as in ConvBlockConfig, except that `activation` is the one after the norm, and so is kLinear
  // for ConvBlockType::kReluThenNorm.
  int output_channels;
  Divisor convolved_positions;
  Divisor output_positions;
  int pool_size;
  int pool_stride;
  bool has_batch_norm;
  ConvBlockType type;
  Activation activation;
  double dropout;

  int64_t layer_index;
  // As in ForwardOptions.
  const uint64_t* dropout_seed;
  NormChannels norm;
  // Null unless `type` is ConvBlockType::kReluThenNorm.
  const float* bias;
  TensorView convolved = {};
  // The skip connections, each absent if unused. `input` is added to z, and `skip` to the output.
  TensorView input = {};
  TensorView skip = {};
  TensorView output_gradient = {};
  // SelectVariant must be called after any change to the fields above.
  ConvBlockVariant variant = ConvBlockVariant::kGeneric;

  void SelectVariant() {
    using enum ConvBlockVariant;
    const bool is_aligned = output_channels % kVectorWidth == 0 && convolved.IsAlignedBf16() &&
                            input.IsAlignedBf16() && skip.IsAlignedBf16() &&
                            output_gradient.IsAlignedBf16() && IsAlignedVector(bias, kVectorWidth) &&
                            (has_batch_norm || IsAlignedVector(norm.shift, kVectorWidth));
    const bool has_dropout = dropout != 0 && dropout_seed != nullptr;
    const bool is_relu = activation == Activation::kRelu && !has_dropout;
    variant = kGeneric;
    if (!is_aligned) return;
    if (pool_size == 2 && pool_stride == 2 && is_relu) variant = kPooledRelu;
    if (pool_size != 1 || pool_stride != 1) return;
    if (type == ConvBlockType::kReluThenNorm) {
      variant = has_batch_norm && !has_dropout && !skip.exists() ? kReluThenNorm : kGeneric;
    } else if (activation == Activation::kSigmoid && !has_dropout) {
      variant = kSigmoid;
    } else {
      variant = is_relu ? kRelu : kUnpooled;
    }
  }

  // Returns a copy in which every field that `kVariant` determines is a compile-time constant.
  template <ConvBlockVariant kVariant>
  DISCERN_INLINE ConvBlockBatch SpecializeFor() const {
    using enum ConvBlockVariant;
    ConvBlockBatch block = *this;
    if constexpr (kVariant != kGeneric) {
      block.convolved = convolved.AsAlignedBf16();
      block.input = input.AsAlignedBf16();
      block.skip = skip.AsAlignedBf16();
      block.output_gradient = output_gradient.AsAlignedBf16();
      block.pool_size = block.pool_stride = kVariant == kPooledRelu ? 2 : 1;
      block.type =
          kVariant == kReluThenNorm ? ConvBlockType::kReluThenNorm : ConvBlockType::kNormThenActivation;
      if (kVariant != kUnpooled) block.dropout = 0;
      if (kVariant == kRelu || kVariant == kPooledRelu) block.activation = Activation::kRelu;
      if (kVariant == kSigmoid) block.activation = Activation::kSigmoid;
      if (kVariant == kReluThenNorm) {
        block.activation = Activation::kLinear;
        block.has_batch_norm = true;
        block.skip.data = nullptr;
      }
    }
    return block;
  }

  // Calls visit(Kernel<variant>{*this, arguments...}).
  template <template <ConvBlockVariant> class Kernel, class Visit, class... Arguments>
  void VisitVariant(const Visit& visit, const Arguments&... arguments) const {
    using enum ConvBlockVariant;
    // clang-format off
    switch (variant) {
      case kGeneric:      return visit(Kernel<kGeneric>{*this, arguments...});
      case kRelu:         return visit(Kernel<kRelu>{*this, arguments...});
      case kSigmoid:      return visit(Kernel<kSigmoid>{*this, arguments...});
      case kPooledRelu:   return visit(Kernel<kPooledRelu>{*this, arguments...});
      case kReluThenNorm: return visit(Kernel<kReluThenNorm>{*this, arguments...});
      case kUnpooled:     return visit(Kernel<kUnpooled>{*this, arguments...});
    }
    // clang-format on
  }

  // Loads a vector of the per-channel array `values`, or returns 0 if `enabled` is false.
  DISCERN_INLINE Float8 LoadChannels(const float* values, TensorIndex index, bool enabled = true) const {
    return LoadVector(values + index.channel, output_channels - index.channel, convolved.is_aligned, enabled);
  }

  // Returns the ReLU's values and derivatives.
  DISCERN_INLINE Float8Pair ApplyBiasAndRelu(const Float8& convolved_values, TensorIndex index) const {
    return ActivateVector<Activation::kRelu>(convolved_values + LoadChannels(bias, index));
  }

  DISCERN_INLINE Float8 ComputeZ(const Float8& convolved_values, TensorIndex index) const {
    return type == ConvBlockType::kReluThenNorm
               ? ApplyBiasAndRelu(convolved_values, index).first + input.LoadOrZero(index)
               : convolved_values;
  }
  DISCERN_INLINE Float8 LoadZ(TensorIndex index) const { return ComputeZ(convolved.Load(index), index); }

  // Sums of squares in float would lose a variance that is small relative to the mean, so each channel's
  // first z is subtracted as a pivot. In bf16, rounding z has already lost such a variance, and the pivot is
  // 0.
  DISCERN_INLINE Float8 LoadPivots(int channel) const {
    return convolved.bf16 ? Float8{} : LoadZ({0, 0, channel});
  }
  DISCERN_INLINE float LoadPivot(int channel) const {
    const Float8 pivots = LoadPivots(channel / kVectorWidth * kVectorWidth);
    float pivot = 0;
    // Indexing by a run-time value would spill the vector from registers to memory.
    for (int i = 0; i < kVectorWidth; ++i) pivot = i == channel % kVectorWidth ? pivots[i] : pivot;
    return pivot;
  }

  // Returns the factor from z to the norm's output, which is 1 for a block without batch norm.
  DISCERN_INLINE Float8 LoadScale(TensorIndex index) const {
    const float default_scale = has_batch_norm ? 0 : 1;
    return MapLanes([=](float scale) { return scale + default_scale; },
                    LoadChannels(norm.folded_scale, index, has_batch_norm));
  }

  DISCERN_INLINE Float8 Normalize(const Float8& z, TensorIndex index) const {
    return z * LoadScale(index) + LoadChannels(has_batch_norm ? norm.folded_shift : norm.shift, index);
  }

  // The largest normalized value in a pooling window, with its z and position. A tie goes to the first. Every
  // activation is non-decreasing, so pooling can precede it.
  struct PoolMaximum {
    Float8 normalized;
    Float8 z;
    Float8 position;
  };

  DISCERN_INLINE PoolMaximum Pool(TensorIndex output) const {
    const int first = output.position * pool_stride;
    const Float8 first_z = LoadZ(output.WithPosition(first));
    PoolMaximum best = {Normalize(first_z, output), first_z,
                        MapLanes([=] { return static_cast<float>(first); })};
    for (int offset = 1; offset < pool_size; ++offset) {
      const Float8 z = LoadZ(output.WithPosition(first + offset));
      const Float8 next = Normalize(z, output);
      for (int i = 0; i < kVectorWidth; ++i) {
        const bool is_best = next[i] <= best.normalized[i] || std::isnan(best.normalized[i]);
        best.normalized[i] = is_best ? best.normalized[i] : next[i];
        best.z[i] = is_best ? best.z[i] : z[i];
        best.position[i] = is_best ? best.position[i] : static_cast<float>(first + offset);
      }
    }
    return best;
  }

  DISCERN_INLINE Float8 ApplyDropout(Float8 values, TensorIndex output) const {
    if (dropout == 0 || dropout_seed == nullptr) return values;
    const int64_t row = int64_t{output.sample} * output_positions.value() + output.position;
    const Dropout mask = Dropout::ForLayer(*dropout_seed, layer_index, dropout)
                             .Advance(row * output_channels + output.channel);
    for (int i = 0; i < kVectorWidth; ++i) values[i] *= mask.IsKept(i) ? mask.scale() : 0;
    return values;
  }

  // Returns g, the gradient of the norm's output, at `index` of the convolution's result.
  DISCERN_INLINE Float8 ComputeNormOutputGradient(const Float8& z, TensorIndex index) const {
    Float8 sum = {};
    if (pool_size == 1 && pool_stride == 1) {
      sum = ApplyDropout(output_gradient.Load(index), index);
    } else {
      const auto position = static_cast<float>(index.position);
      // Sum over the pooling windows that can contain this position.
      for (int pool_offset = 0; pool_offset * pool_stride < pool_size; ++pool_offset) {
        const int pool = index.position / pool_stride - pool_offset;
        if (pool < 0 || pool >= output_positions.value()) continue;
        sum = sum +
              MapLanes(
                  [=](float max_position, float gradient) { return max_position == position ? gradient : 0; },
                  Pool(index.WithPosition(pool)).position,
                  ApplyDropout(output_gradient.Load(index.WithPosition(pool)), index.WithPosition(pool)));
      }
    }
    return sum * EvaluateActivation(activation, Normalize(z, index)).second;
  }
};

}  // namespace discern
