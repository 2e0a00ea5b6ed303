// The per-weight arithmetic of every optimizer, which a CPU and a GPU share. nvcc compiles this file, so it
// has no tensors.
#pragma once

#include <cmath>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

// The coefficients of one step of any optimizer. UpdateWeightKernel::Apply has the formulas.
struct UpdateRule {
  // The gradient of the L2 penalty per unit of weight. It applies only to kernels, not to biases or norms.
  float l2_coefficient = 0;
  // Decoupled weight decay multiplies each kernel weight by this.
  float decay_factor = 1;
  // The gradient's weight in the first moment.
  float one_minus_beta1 = 0;
  // The second moment becomes beta2 * moment + squared_gradient_weight * gradient^2.
  float beta2 = 0;
  float squared_gradient_weight = 0;
  // The second moment is instead the decaying maximum of |gradient|, as in Adamax.
  bool uses_infinity_norm = false;
  // The step's numerator is gradient_rate * gradient + moment_rate * first moment.
  float gradient_rate = 0;
  float moment_rate = 0;
  float epsilon = 0;
};

struct UpdateRules {
  // For the weights that Muon does not handle.
  UpdateRule plain;
  // For the weights whose gradients Muon has replaced by steps.
  UpdateRule muon;
};

// Updates weight i and its two moments. All pointers are into the memory of the device that runs it.
struct UpdateWeightKernel {
  const UpdateRule* rule;
  // The weights with a lower index belong to kernels, and so are decayed and penalized.
  int64_t kernel_value_count;
  const float* gradients;
  float* values;
  float* first_moments;
  float* second_moments;

  DISCERN_INLINE void operator()(int64_t i) const {
    Apply(*rule, i, i < kernel_value_count, rule->uses_infinity_norm);
  }

  // The flags are parameters so that a vectorized loop can pass constants.
  DISCERN_INLINE void Apply(const UpdateRule& coefficients, int64_t i, bool is_kernel,
                            bool uses_infinity_norm) const {
    const float value = values[i];
    const float gradient = is_kernel ? gradients[i] + coefficients.l2_coefficient * value : gradients[i];
    const float first = first_moments[i] + coefficients.one_minus_beta1 * (gradient - first_moments[i]);
    const float decayed = coefficients.beta2 * second_moments[i];
    const float magnitude = fabsf(gradient) + coefficients.epsilon;
    const float second = uses_infinity_norm
                             ? (decayed > magnitude ? decayed : magnitude)
                             : decayed + coefficients.squared_gradient_weight * gradient * gradient;
    first_moments[i] = first;
    second_moments[i] = second;
    values[i] = (is_kernel ? coefficients.decay_factor * value : value) -
                (coefficients.gradient_rate * gradient + coefficients.moment_rate * first) /
                    (uses_infinity_norm ? second : sqrtf(second) + coefficients.epsilon);
  }
};

}  // namespace discern
