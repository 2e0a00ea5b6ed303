// The output layer, the loss and their gradients, as one sum over each item's features and one over the
// items. An item is a sample, or a pair of samples with `compares_pairs`.
#pragma once

#include "worker/kernels/gpu/activation.h"
#include "worker/kernels/gpu/specialize.h"
#include "worker/kernels/norm_channels.h"
#include "worker/kernels/output_loss_options.h"

namespace discern {

// The operands that the two kernels share.
struct OutputBatch {
  OutputLossOptions options;
  int item_count;
  // [items, 1 or 2, features].
  TensorView features;
  const float* kernel;
  const float* bias;
  // Exactly one of `classes` and `targets` is set.
  const uint8_t* classes;
  const double* targets;
  // For each item: its loss, and the derivative of that loss with respect to the output layer's result or,
  // for the contrastive loss, to half the squared distance. Both are divided by `item_count`.
  float* losses;
  float* score_gradients;

  DISCERN_INLINE bool is_contrastive() const { return options.loss == OutputLossOptions::Loss::kContrastive; }

  // Returns the item's features or, for a pair, the first sample's minus the second's.
  DISCERN_INLINE Float8 LoadSigned(int item, int channel) const {
    return features.Load({item, 0, channel}) - features.Load({item, 1, channel}, options.compares_pairs);
  }
  DISCERN_INLINE Float8 ToOutputLayerInput(const Float8& values) const {
    return MapLanes([&](float x) { return options.compares_pairs ? fabsf(x) : x; }, values);
  }
  DISCERN_INLINE Float8 LoadKernel(int channel) const {
    return LoadVector(kernel + channel, features.channels - channel, /*is_aligned=*/false);
  }
  DISCERN_INLINE float LoadTarget(int64_t item) const {
    if (options.compares_pairs) return classes[2 * item] == classes[2 * item + 1] ? 1 : 0;
    return targets != nullptr ? static_cast<float>(targets[item]) : static_cast<float>(classes[item]);
  }
};

// Writes `losses` and `score_gradients`. For Launch, with an index for each item.
struct ItemLossKernel {
  OutputBatch batch;

  DISCERN_INLINE void operator()(int64_t index) const {
    const auto item = static_cast<int>(index);
    Float8 terms = {};
    DISCERN_UNROLL(4)
    for (int channel = 0; channel < batch.features.channels; channel += kVectorWidth) {
      const Float8 values = batch.LoadSigned(item, channel);
      terms = terms + (batch.is_contrastive() ? values * values
                                              : batch.ToOutputLayerInput(values) * batch.LoadKernel(channel));
    }
    float sum = 0;
    for (int i = 0; i < kVectorWidth; ++i) sum += terms[i];
    const float target = batch.LoadTarget(item);
    const ActivationResult loss = batch.is_contrastive() ? ComputeContrastiveLoss(sqrtf(sum), target)
                                                         : ComputeBinaryLoss(sum + *batch.bias, target);
    batch.losses[item] = loss.value / static_cast<float>(batch.item_count);
    batch.score_gradients[item] = loss.derivative / static_cast<float>(batch.item_count);
  }

  DISCERN_INLINE ActivationResult ComputeBinaryLoss(float score, float target) const {
    const ActivationResult probability = EvaluateActivation(Activation::kSigmoid, score);
    const float error = probability.value - target;
    if (batch.options.loss == OutputLossOptions::Loss::kSquaredError)
      return {error * error, 2 * error * probability.derivative};
    return {(score > 0 ? score : 0) - score * target + log1pf(expf(-fabsf(score))), error};
  }

  DISCERN_INLINE ActivationResult ComputeContrastiveLoss(float distance, float target) const {
    if (target != 0) return {distance * distance / 2, 1};
    const float excess = EvaluateActivation(Activation::kRelu, batch.options.margin - distance).value;
    // The distance has no gradient at 0, so use 0.
    return {excess * excess / 2, distance == 0 ? 0 : -excess / distance};
  }
};

// Writes the gradients and the mean loss. For SumRows, with a row for each item and at least two channels.
// Each channel's first sum is its kernel gradient. The second sum is the bias's gradient in channel 0, and
// the loss in channel 1.
struct OutputGradientKernel {
  OutputBatch batch;
  TensorView feature_gradient;
  // Null for a contrastive loss.
  float* kernel_gradient;
  float* bias_gradient;
  float* loss;

  DISCERN_INLINE Float8Pair ComputeTerms(int item, int channel) const {
    const float score_gradient = batch.score_gradients[item];
    const float item_loss = batch.losses[item];
    const Float8 values = batch.LoadSigned(item, channel);
    Float8 gradient = (batch.is_contrastive() ? values : batch.LoadKernel(channel)) * score_gradient;
    if (batch.options.compares_pairs) {
      if (!batch.is_contrastive())
        gradient = MapLanes([](float x, float g) { return x > 0 ? g : x < 0 ? -g : 0; }, values, gradient);
      feature_gradient.Store({item, 1, channel}, gradient * -1);
    }
    feature_gradient.Store({item, 0, channel}, gradient);
    return {batch.ToOutputLayerInput(values) * score_gradient, {{score_gradient, item_loss}}};
  }

  DISCERN_INLINE void Finish(int channel, Moments sums) const {
    if (channel == 1) *loss = static_cast<float>(sums.second);
    if (kernel_gradient == nullptr) return;
    if (channel == 0) *bias_gradient = static_cast<float>(sums.second);
    if (channel < batch.features.channels) kernel_gradient[channel] = static_cast<float>(sums.first);
  }
};

}  // namespace discern
