#include "common/planning/verdict.h"

#include <vector>

#include "common/kinds/kind.h"
#include "common/stats/inference.h"

namespace discern {

namespace {

v1::Verdict DecideVerdict(const v1::Evidence& evidence, double alpha) {
  if (evidence.distinguished_p_value() < alpha) return v1::VERDICT_DISTINGUISHED;
  return evidence.memorized_p_value() < alpha ? v1::VERDICT_MEMORIZED : v1::VERDICT_NOT_DISTINGUISHED;
}

}  // namespace

void AssignVerdicts(std::span<v1::Result* const> results, size_t trial_count) {
  std::vector<PValues> p_values(results.size());
  // A trial with no result or with another correction has p = 1 here, so it still counts for the others.
  std::vector<double> distinguished(trial_count, 1);
  std::vector<double> memorized(trial_count, 1);
  for (size_t i = 0; i < results.size(); ++i) {
    const Kind& kind = GetKind(results[i]->spec());
    if (kind.correction == Correction::kNone) continue;
    p_values[i] = kind.compute_p_values(*results[i], trial_count);
    if (kind.correction != Correction::kHolm) continue;
    distinguished[i] = p_values[i].distinguished;
    memorized[i] = p_values[i].memorized;
  }
  distinguished = ApplyHolmCorrection(distinguished);
  memorized = ApplyHolmCorrection(memorized);
  for (size_t i = 0; i < results.size(); ++i) {
    v1::Result& result = *results[i];
    const Kind& kind = GetKind(result.spec());
    if (kind.correction == Correction::kNone) continue;
    if (kind.correction == Correction::kHolm) p_values[i] = {distinguished[i], memorized[i]};
    v1::Evidence& evidence = *result.mutable_evidence();
    evidence.set_distinguished_p_value(p_values[i].distinguished);
    evidence.set_memorized_p_value(p_values[i].memorized);
    evidence.set_trials(trial_count);
    result.set_verdict(DecideVerdict(evidence, result.spec().evaluation().alpha()));
    kind.summarize(result);
  }
}

}  // namespace discern
