// The activation functions for GPU kernels. Each propagates NaN, so that divergence reaches the loss.
#pragma once

#include <cmath>

#include "common/models/layer_configs.h"
#include "worker/kernels/gpu/float8.h"
#include "worker/kernels/selu.h"

namespace discern {

// A function's value and derivative at one input.
struct ActivationResult {
  float value;
  float derivative;
};

DISCERN_INLINE ActivationResult EvaluateScaledElu(float x, float alpha, float scale) {
  if (x > 0) return {x * scale, scale};
  const float exponential = expf(x) * alpha * scale;
  return {exponential - alpha * scale, exponential};
}

DISCERN_INLINE ActivationResult EvaluateActivation(Activation activation, float x) {
  switch (activation) {
    case Activation::kRelu:
      return x <= 0 ? ActivationResult{0, 0} : ActivationResult{x, 1};
    case Activation::kElu:
      return EvaluateScaledElu(x, 1, 1);
    case Activation::kSelu:
      return EvaluateScaledElu(x, kSeluAlpha, kSeluScale);
    case Activation::kSoftsign: {
      const float reciprocal = 1 / (1 + fabsf(x));
      return {x * reciprocal, reciprocal * reciprocal};
    }
    case Activation::kTanh: {
      const float value = tanhf(x);
      return {value, 1 - value * value};
    }
    case Activation::kSigmoid: {
      const float value = 1 / (1 + expf(-x));
      return {value, value - value * value};
    }
    case Activation::kLinear:
      break;
  }
  return {x, 1};
}

template <Activation kActivation>
DISCERN_INLINE Float8Pair ActivateVector(const Float8& x) {
  Float8Pair results;
  for (int i = 0; i < kVectorWidth; ++i) {
    const ActivationResult result = EvaluateActivation(kActivation, x[i]);
    results.first[i] = result.value;
    results.second[i] = result.derivative;
  }
  return results;
}

// Returns the values as `first` and the derivatives as `second`. It branches once for the whole vector.
DISCERN_INLINE Float8Pair EvaluateActivation(Activation activation, const Float8& x) {
  using enum Activation;
  // clang-format off
  switch (activation) {
    case kRelu:     return ActivateVector<kRelu>(x);
    case kElu:      return ActivateVector<kElu>(x);
    case kSelu:     return ActivateVector<kSelu>(x);
    case kSoftsign: return ActivateVector<kSoftsign>(x);
    case kTanh:     return ActivateVector<kTanh>(x);
    case kSigmoid:  return ActivateVector<kSigmoid>(x);
    case kLinear:   break;
  }
  // clang-format on
  return ActivateVector<kLinear>(x);
}

}  // namespace discern
