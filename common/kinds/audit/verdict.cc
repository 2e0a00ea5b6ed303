#include "common/kinds/audit/verdict.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/kinds/audit/margin.h"
#include "common/kinds/differential/differences.h"
#include "common/kinds/differential/pair_features.h"
#include "common/kinds/differential/stages.h"
#include "common/kinds/summary.h"
#include "common/stats/inference.h"
#include "common/stats/test_size.h"

namespace discern {

namespace {

// Corrects the p-values of all rounds, and copies the test of the highest distinguished round, or else the
// first test, into `result`. Returns its p-value, corrected for `trial_count` trials.
double SelectReportedRound(v1::Result& result, size_t trial_count) {
  v1::AuditFindings& audit = *result.mutable_audit();
  std::vector<double> p_values;
  for (const auto& round : audit.rounds()) p_values.push_back(round.overlap().unseen_p_value());
  p_values = ApplyHolmCorrection(p_values);
  const v1::AuditFindings::Round* reported_round = &audit.rounds(0);
  for (size_t i = 0; auto& round : *audit.mutable_rounds()) {
    // Bonferroni's correction across trials. Holm's method would be valid only for the smallest p-value of
    // each audit.
    round.set_p_value(std::min(1.0, p_values[i++] * static_cast<double>(trial_count)));
    round.set_distinguished(round.p_value() < result.spec().evaluation().alpha());
    if (round.distinguished() &&
        (!reported_round->distinguished() || round.rounds() > reported_round->rounds()))
      reported_round = &round;
  }
  *result.mutable_test() = reported_round->test();
  *result.mutable_overlap() = reported_round->overlap();
  *result.mutable_baselines() = reported_round->baselines();
  *result.mutable_validation() = reported_round->validation();
  result.set_difference(reported_round->difference());
  audit.set_key_difference(reported_round->key_difference());
  result.set_highest_round(reported_round->distinguished() ? reported_round->rounds() : 0);
  return reported_round->p_value();
}

void SetMargin(v1::Result& result) {
  v1::AuditFindings& audit = *result.mutable_audit();
  audit.set_limit(FindAuditLimit(result));
  audit.clear_margin();
  if (const std::optional<uint32_t> margin = ComputeMargin(result)) audit.set_margin(*margin);
}

// Returns a sentence on the difference that the search ranked first, or "" if it is the reported one.
std::string DescribeFirstCandidate(const v1::Result& result) {
  const v1::AuditFindings& audit = result.audit();
  if (audit.candidates().empty()) return "";
  const v1::AuditFindings::Candidate& first_candidate = audit.candidates(0);
  if (first_candidate.difference() == result.difference() &&
      first_candidate.key_difference() == audit.key_difference())
    return "";
  uint32_t max_distinguished_rounds = 0;
  for (const v1::AuditFindings::Round& round : audit.rounds()) {
    if (round.distinguished() && HaveSameDifferences(round, first_candidate))
      max_distinguished_rounds = std::max(max_distinguished_rounds, round.rounds());
  }
  // The candidate may have been tested only at its highest round, and a failure there implies nothing about
  // lower rounds.
  if (max_distinguished_rounds == 0) return "";
  return absl::StrCat(" The first candidate, ",
                      DescribeDifferences(first_candidate.difference(), first_candidate.key_difference()),
                      ", reached ", FormatCount(max_distinguished_rounds, "round"), ".");
}

// Returns sentences on the round after the highest, and on the margin or why there is none.
std::string DescribeMargin(const v1::Result& result) {
  const std::string next_rounds = FormatCount(result.highest_round() + 1, "round");
  const v1::AuditFindings::Round* next = FindNextRound(result);
  std::string text;
  if (next != nullptr && result.highest_round() > 0) {
    text = absl::StrFormat(" At %s it found nothing, which says little of longer training or other attacks.",
                           next_rounds) +
           DescribeCollapse(next->test(), "That network", "class");
  }
  if (next != nullptr) text += DescribeBetterBaseline(next->baselines(), GetRoundAlpha(result), next_rounds);
  const v1::AuditFindings& audit = result.audit();
  if (audit.has_margin()) {
    return result.highest_round() > 0
               ? text + " That leaves a margin of " + FormatCount(audit.margin(), "round") + "."
               : text;
  }
  std::string reason = next != nullptr ? "The budget was too small to train on " + next_rounds
                                       : "The budget ran out before " + next_rounds;
  if (audit.limit() == v1::AuditFindings::LIMIT_ROUNDS) reason = "It reached its limit, and no round failed";
  if (audit.limit() == v1::AuditFindings::LIMIT_TEST_SAMPLES) {
    reason = absl::StrCat("The test of ", next_rounds, " needs ",
                          FormatCount(CountRequiredSamples(next->overlap(), GetRoundAlpha(result)), "sample"),
                          " to show anything");
  }
  return absl::StrCat(text, " ", reason, ", so there is no margin: ", DescribeMarginRemedy(result), ".");
}

std::string DescribeAudit(const v1::Result& result) {
  const v1::Audit& section = result.spec().audit();
  const v1::AuditFindings& audit = result.audit();
  const uint32_t highest_round = result.highest_round();
  const std::string correction_note =
      " The p-value allows for the audit's " + FormatCount(audit.rounds_size(), "test") + ".";
  const std::string input_description =
      absl::StrCat(DescribeDifferences(result.difference(), audit.key_difference()), " (",
                   DescribeFeatures(section, GetCipher(result.spec(), section)), ")");
  std::string text;
  if (highest_round > 0) {
    text = absl::StrFormat("The network distinguishes %d of the %s of %s with %s: %s.%s", highest_round,
                           FormatCount(audit.full_rounds(), "round"), section.cipher(), input_description,
                           DescribeUnseenScore(result), correction_note);
  } else {
    const std::string subject =
        absl::StrCat(FormatCount(audit.rounds(0).rounds(), "round"), " with ", input_description);
    text = absl::StrCat(
        "No round of ", section.cipher(), " was distinguished. ",
        DescribeClassifierVerdict(result, subject, DescribeRepeatedCiphertexts(result, subject)));
  }
  return text + DescribeCollapse(result.test(), "The network", "class") + DescribeMargin(result) +
         DescribeFirstCandidate(result);
}

}  // namespace

PValues ComputeAuditPValues(v1::Result& result, size_t trial_count) {
  // A worker always reports a round, but the coordinator must survive a result that has none.
  if (result.audit().rounds().empty()) return {};
  const double distinguished = SelectReportedRound(result, trial_count);
  return {distinguished, std::min(1.0, ComputeMemorizedPValue(result) * static_cast<double>(trial_count))};
}

void SummarizeAudit(v1::Result& result) {
  if (result.audit().rounds().empty()) return SummarizeClassifier(result);
  SetMargin(result);
  SetRequiredSamples(result, GetRoundAlpha(result));
  result.set_summary(DescribeAudit(result));
}

}  // namespace discern
