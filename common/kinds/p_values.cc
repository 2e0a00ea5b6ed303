#include "common/kinds/p_values.h"

#include <algorithm>

namespace discern {

double ComputeMemorizedPValue(const v1::Result& result) {
  // A model that was trained under another key has a test of its own, on the samples whose IVs it has seen.
  if (result.overlap().has_seen_iv_p_value()) return result.overlap().seen_iv_p_value();
  // If no test input occurred in training, there was nothing to memorize. An advantage is then chance,
  // amplified by inputs that repeat within the test.
  if (result.overlap().seen_fraction() == 0) return 1;
  // Bonferroni's correction for two tests: the network's and the lookup table's.
  return std::min(1.0, 2 * std::min(result.test().p_value(), result.overlap().lookup_p_value()));
}

PValues CorrectForModelSelection(PValues p_values, const v1::Overlap& overlap) {
  const uint32_t model_count = std::max(overlap.rivals(), 1U);
  return {std::min(1.0, p_values.distinguished * model_count),
          std::min(1.0, p_values.memorized * model_count)};
}

PValues ComputeDefaultPValues(v1::Result& result, size_t /*trial_count*/) {
  return CorrectForModelSelection({result.overlap().unseen_p_value(), ComputeMemorizedPValue(result)},
                                  result.overlap());
}

bool DoesBaselineDistinguish(const v1::Baselines& baselines, double alpha) {
  return baselines.samples() > 0 &&
         2 * std::min(baselines.bit_bias().p_value(), baselines.difference_table().p_value()) < alpha;
}

}  // namespace discern
