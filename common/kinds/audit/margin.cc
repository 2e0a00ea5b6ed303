#include "common/kinds/audit/margin.h"

#include <algorithm>

#include "common/kinds/differential/stages.h"
#include "common/kinds/p_values.h"
#include "common/stats/test_size.h"

namespace discern {

const v1::AuditFindings::Round* FindNextRound(const v1::Result& result) {
  const auto& rounds = result.audit().rounds();
  const auto next = std::ranges::find(rounds, result.highest_round() + 1, &v1::AuditFindings::Round::rounds);
  return next != rounds.end() ? &*next : nullptr;
}

double GetRoundAlpha(const v1::Result& result) {
  return result.spec().evaluation().alpha() / result.audit().rounds_size() / result.evidence().trials();
}

v1::AuditFindings::Limit FindAuditLimit(const v1::Result& result) {
  if (result.highest_round() == result.audit().full_rounds()) return v1::AuditFindings::LIMIT_FULL_CIPHER;
  const v1::AuditFindings::Round* next = FindNextRound(result);
  if (next == nullptr) {
    return result.highest_round() >= result.spec().audit().rounds() ? v1::AuditFindings::LIMIT_ROUNDS
                                                                    : v1::AuditFindings::LIMIT_BUDGET;
  }
  if (CountRequiredSamples(next->overlap(), GetRoundAlpha(result)) > 0)
    return v1::AuditFindings::LIMIT_TEST_SAMPLES;
  if (next->train_samples() <= kMinAuditStageSamples ||
      DoesBaselineDistinguish(next->baselines(), GetRoundAlpha(result)))
    return v1::AuditFindings::LIMIT_BUDGET;
  return v1::AuditFindings::LIMIT_FAILED_ROUND;
}

std::optional<uint32_t> ComputeMargin(const v1::Result& result) {
  const v1::AuditFindings::Limit limit = FindAuditLimit(result);
  if (limit != v1::AuditFindings::LIMIT_FAILED_ROUND && limit != v1::AuditFindings::LIMIT_FULL_CIPHER)
    return std::nullopt;
  return result.audit().full_rounds() - result.highest_round();
}

std::string DescribeMarginRemedy(const v1::Result& result) {
  switch (FindAuditLimit(result)) {
    case v1::AuditFindings::LIMIT_ROUNDS:
      return "raise audit.rounds";
    case v1::AuditFindings::LIMIT_BUDGET:
      return "raise training.max_seconds (--seconds) or training.samples";
    case v1::AuditFindings::LIMIT_TEST_SAMPLES:
      return "raise evaluation.test_samples";
    default:
      return "";
  }
}

}  // namespace discern
