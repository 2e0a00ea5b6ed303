#include "worker/training/optimizer.h"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>

#include <cmath>

#include "worker/kernels/cpu/update_weights.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/training/muon.h"

namespace discern {
namespace {

constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr double kEpsilon = 1e-8;
constexpr int64_t kMinWeightsPerThread = 1 << 16;

// Dozat's momentum schedule, as PyTorch and Keras implement it.
double ComputeNadamMomentum(uint64_t step) {
  return kBeta1 * (1 - 0.5 * std::pow(0.96, 0.004 * static_cast<double>(step)));
}

// Returns the rule that subtracts (gradient_rate * gradient + moment_rate * first moment) / (sqrt(second
// moment) + epsilon). See UpdateRule for the second moment.
UpdateRule MakeUpdateRule(double gradient_rate, double moment_rate, double beta2,
                          double squared_gradient_weight, double epsilon) {
  return {.one_minus_beta1 = static_cast<float>(1 - kBeta1),
          .beta2 = static_cast<float>(beta2),
          .squared_gradient_weight = static_cast<float>(squared_gradient_weight),
          .gradient_rate = static_cast<float>(gradient_rate),
          .moment_rate = static_cast<float>(moment_rate),
          .epsilon = static_cast<float>(epsilon)};
}

}  // namespace

Optimizer::Optimizer(const v1::Training& training, const Weights& weights, Backend backend)
    : training_(training),
      weights_(weights),
      gradient_(weights.values().new_empty({weights.trainable_tensors().back().storage_offset() +
                                            weights.trainable_tensors().back().numel()})),
      moments_(gradient_.new_zeros({2, gradient_.numel()})) {
  for (const at::Tensor& tensor : weights.trainable_tensors()) {
    const int64_t begin = tensor.storage_offset();
    // Muon handles the kernels of ConvBlocks, which are the only tensors with three dimensions.
    const bool uses_muon = training.optimizer() == v1::Training::OPTIMIZER_MUON && tensor.dim() == 3;
    if (ranges_.empty() || ranges_.back().uses_muon != uses_muon)
      ranges_.push_back({begin, begin, uses_muon});
    ranges_.back().end += tensor.numel();
    if (uses_muon) AddMuonKernel(tensor);
  }
  if (backend.use_gpu_kernels) fused_muon_ = gpu::Muon::Create(muon_gradients_, muon_averages_);
}

void Optimizer::AddMuonKernel(const at::Tensor& kernel) {
  std::array<int64_t, 3> sizes = {1, kernel.size(0) * kernel.size(1), kernel.size(2)};
  int64_t begin = kernel.storage_offset();
  // On a GPU the number of launches dominates the time, so adjacent kernels of equal shape are batched.
  if (!kernel.is_cpu() && !muon_gradients_.empty()) {
    const at::Tensor previous = muon_gradients_.back();
    if (previous.storage_offset() + previous.numel() == begin && previous.size(1) == sizes[1] &&
        previous.size(2) == sizes[2]) {
      sizes[0] += previous.size(0);
      begin = previous.storage_offset();
      muon_gradients_.pop_back();
      muon_averages_.pop_back();
    }
  }
  const int64_t end = kernel.storage_offset() + kernel.numel();
  muon_gradients_.push_back(gradient_.slice(0, begin, end).view(sizes));
  muon_averages_.push_back(moments_[0].slice(0, begin, end).view(sizes));
}

UpdateRule Optimizer::ComputePlainRule(uint64_t step, double rate) {
  const double first_moment_correction = 1 - std::pow(kBeta1, step);
  // Dividing the second moment by its bias correction is equivalent to multiplying the rates and epsilon by
  // the square root of that correction.
  const double second_moment_correction = std::sqrt(1 - std::pow(kBeta2, step));
  switch (training_.optimizer()) {
    case v1::Training::OPTIMIZER_SGD:
      return MakeUpdateRule(rate, 0, 0, 0, 1);
    case v1::Training::OPTIMIZER_ADAGRAD:
      return MakeUpdateRule(rate, 0, 1, 1, 1e-10);
    case v1::Training::OPTIMIZER_RMSPROP:
      return MakeUpdateRule(rate, 0, 0.99, 0.01, kEpsilon);
    case v1::Training::OPTIMIZER_ADAMAX: {
      UpdateRule rule = MakeUpdateRule(0, rate / first_moment_correction, kBeta2, 0, kEpsilon);
      rule.uses_infinity_norm = true;
      return rule;
    }
    case v1::Training::OPTIMIZER_NADAM: {
      while (momentum_product_steps_ < step)
        momentum_product_ *= ComputeNadamMomentum(++momentum_product_steps_);
      const double next_momentum = ComputeNadamMomentum(step + 1);
      return MakeUpdateRule(
          rate * second_moment_correction * (1 - ComputeNadamMomentum(step)) / (1 - momentum_product_),
          rate * second_moment_correction * next_momentum / (1 - momentum_product_ * next_momentum), kBeta2,
          1 - kBeta2, kEpsilon * second_moment_correction);
    }
    // Adam, AdamW, and Muon's other weights.
    default:
      return MakeUpdateRule(0, rate * second_moment_correction / first_moment_correction, kBeta2, 1 - kBeta2,
                            kEpsilon * second_moment_correction);
  }
}

UpdateRules Optimizer::ComputeRules(uint64_t step, double learning_rate) {
  UpdateRule rule = ComputePlainRule(step, learning_rate);
  rule.l2_coefficient = static_cast<float>(2 * training_.l2());
  rule.decay_factor = static_cast<float>(1 - learning_rate * training_.weight_decay());
  // A Muon update is applied as plain gradient descent.
  return {
      rule,
      {.decay_factor = rule.decay_factor, .gradient_rate = static_cast<float>(learning_rate), .epsilon = 1}};
}

void Optimizer::ReplaceGradientsByMuonUpdates() const {
  for (const WeightRange& range : ranges_) {
    if (!range.uses_muon || training_.l2() == 0) continue;
    gradient_.slice(0, range.begin, range.end)
        .add_(weights_.values().slice(0, range.begin, range.end), 2 * training_.l2());
  }
  if (fused_muon_) return fused_muon_->TakeSteps();
  if (!gradient_.is_cpu()) return ComputeMuonUpdates(muon_gradients_, muon_averages_);
  // Each matrix product is too small to parallelize, so the threads take whole matrices.
  at::parallel_for(0, std::ssize(muon_gradients_), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ComputeMuonUpdates(muon_gradients_[i], muon_averages_[i]);
  });
}

void Optimizer::UpdateRange(const WeightRange& range, const UpdateRules* rules) const {
  const UpdateWeightKernel kernel = {range.uses_muon ? &rules->muon : &rules->plain,
                                     weights_.kernel_value_count() - range.begin,
                                     gradient_.const_data_ptr<float>() + range.begin,
                                     weights_.values().data_ptr<float>() + range.begin,
                                     moments_.data_ptr<float>() + range.begin,
                                     moments_.data_ptr<float>() + gradient_.numel() + range.begin};
  if (!gradient_.is_cpu()) return Launch(gradient_.device(), range.end - range.begin, kernel);
  at::parallel_for(0, range.end - range.begin, kMinWeightsPerThread,
                   [&](int64_t begin, int64_t end) { cpu::UpdateWeights(kernel, begin, end); });
}

void Optimizer::Apply(at::TensorList gradients, const UpdateRules* rules) {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> flat_gradients;
  flat_gradients.reserve(gradients.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    flat_gradients.push_back(gradients[i].defined()
                                 ? gradients[i].flatten()
                                 : gradient_.new_zeros({weights_.trainable_tensors()[i].numel()}));
  }
  at::cat_out(gradient_, flat_gradients);
  if (!muon_gradients_.empty()) ReplaceGradientsByMuonUpdates();
  for (const WeightRange& range : ranges_) UpdateRange(range, rules);
}

}  // namespace discern
