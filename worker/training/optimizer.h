#pragma once

#include <optional>
#include <vector>

#include "discern/v1/training.pb.h"
#include "worker/kernels/gpu/muon.h"
#include "worker/kernels/update_rule.h"
#include "worker/models/weights.h"
#include "worker/runtime/backend.h"

namespace discern {

// Implements every value of training.optimizer, with PyTorch's default constants, as one pass over all
// weights. Muon first replaces the gradients of its kernels by updates, and leaves the other weights to
// AdamW. Weight decay and the L2 penalty apply only to kernels. Not thread-safe.
class Optimizer {
 public:
  // `weights` must outlive the optimizer, which modifies their values.
  Optimizer(const v1::Training& training, const Weights& weights, Backend backend = {});

  // Returns the coefficients for Apply. `step` counts from 1, and must not decrease between calls.
  UpdateRules ComputeRules(uint64_t step, double learning_rate);
  // Updates the weights. `gradients` has an entry for each of Weights::trainable_tensors(), and an undefined
  // entry means zero. `rules` points into the device's memory.
  void Apply(at::TensorList gradients, const UpdateRules* rules);

  // [2, trainable values]: the first and second moments, which are the only state that a checkpoint needs.
  const at::Tensor& moments() const { return moments_; }

 private:
  // A half-open range of Weights::values() that has one UpdateRule.
  struct WeightRange {
    int64_t begin;
    int64_t end;
    bool uses_muon;
  };

  // Returns the rule for the weights that Muon does not handle, without decay or penalty.
  UpdateRule ComputePlainRule(uint64_t step, double rate);
  void AddMuonKernel(const at::Tensor& kernel);
  void ReplaceGradientsByMuonUpdates() const;
  void UpdateRange(const WeightRange& range, const UpdateRules* rules) const;

  const v1::Training training_;
  const Weights& weights_;
  // The concatenated gradients, in the layout of Weights::values().
  at::Tensor gradient_;
  at::Tensor moments_;
  std::vector<WeightRange> ranges_;
  // The views of `gradient_` and of the first moment for Muon's kernels: [kernels, kernel size * input
  // channels, output channels].
  std::vector<at::Tensor> muon_gradients_;
  std::vector<at::Tensor> muon_averages_;
  // Set if the backend uses the GPU kernels, and the matrices are small enough for the fused implementation.
  std::optional<gpu::Muon> fused_muon_;
  // The product of Nadam's momentum values for steps 1 to `momentum_product_steps_`.
  double momentum_product_ = 1;
  uint64_t momentum_product_steps_ = 0;
};

}  // namespace discern
