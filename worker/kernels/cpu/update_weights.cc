#include "worker/kernels/cpu/update_weights.h"

#include <algorithm>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/kernels/cpu/update_weights.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::cpu::HWY_NAMESPACE {
namespace {

// Takes `kernel` and `rule` by value, so that the compiler knows that no store in the loop changes them.
template <bool kIsKernel, bool kUsesInfinityNorm>
void UpdateRange(const UpdateWeightKernel kernel, const UpdateRule rule, int64_t begin, int64_t end) {
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) kernel.Apply(rule, i, kIsKernel, kUsesInfinityNorm);
}

// Splits the range into the convolution kernels' weights and the others, so that neither loop has a branch.
void UpdateRanges(const UpdateWeightKernel& kernel, int64_t begin, int64_t end) {
  const UpdateRule& rule = *kernel.rule;
  const int64_t kernel_end = std::clamp(kernel.kernel_value_count, begin, end);
  (rule.uses_infinity_norm ? UpdateRange<true, true> : UpdateRange<true, false>)(kernel, rule, begin,
                                                                                 kernel_end);
  (rule.uses_infinity_norm ? UpdateRange<false, true> : UpdateRange<false, false>)(kernel, rule, kernel_end,
                                                                                   end);
}

}  // namespace
}  // namespace discern::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern::cpu {

HWY_EXPORT(UpdateRanges);

void UpdateWeights(const UpdateWeightKernel& kernel, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(UpdateRanges)(kernel, begin, end);
}

}  // namespace discern::cpu
#endif
