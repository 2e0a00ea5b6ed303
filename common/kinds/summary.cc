#include "common/kinds/summary.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/kinds/kind.h"
#include "common/stats/test_size.h"

namespace discern {

namespace {

std::string DescribeUnseenCount(const v1::Result& result) {
  const v1::Overlap& overlap = result.overlap();
  std::string count =
      FormatCount(overlap.unseen_samples(),
                  result.has_one_shot() ? "independent one-shot task" : "distinct unseen sample");
  if (!overlap.has_unseen_ranking()) return count;
  return absl::StrCat(count, " (", FormatWithSeparators(overlap.unseen_ranking().positive_count()),
                      " of class 1)");
}

}  // namespace

void SummarizeClassifier(v1::Result& result) {
  const std::string subject = GetKind(result.spec()).describe(result.spec()).subject;
  SummarizeClassifierWithRepetition(result, DescribeRepeatedCiphertexts(result, subject));
}

void SummarizeClassifierWithRepetition(v1::Result& result, const std::string& repetition) {
  const double alpha = result.spec().evaluation().alpha() / result.evidence().trials();
  SetRequiredSamples(result, alpha / std::max(result.overlap().rivals(), 1U));
  std::string summary =
      DescribeClassifierVerdict(result, GetKind(result.spec()).describe(result.spec()).subject, repetition);
  if (result.has_summed_pairs()) {
    absl::StrAppendFormat(&summary, " Adding up its scores for the single pairs gives %.4f.",
                          result.summed_pairs().accuracy());
  }
  if (result.verdict() == v1::VERDICT_NOT_DISTINGUISHED)
    summary += DescribeBetterBaseline(result.baselines(), alpha, "it");
  summary += DescribeCollapse(result.test(), "The network", result.has_one_shot() ? "score" : "class");
  result.set_summary(summary + DescribeCaveats(result));
}

void SetRequiredSamples(v1::Result& result, double alpha) {
  result.mutable_evidence()->set_required_samples(
      result.verdict() == v1::VERDICT_DISTINGUISHED ? 0 : CountRequiredSamples(result.overlap(), alpha));
}

std::string FormatPValue(double p_value) {
  return p_value < 1e-300 ? "p < 1e-300" : absl::StrFormat("p = %.2g", p_value);
}

std::string DescribeEvidence(const v1::Evidence& evidence) {
  return FormatPValue(evidence.distinguished_p_value()) +
         (evidence.trials() > 1 ? " corrected for " + FormatCount(evidence.trials(), "trial") : "");
}

std::string DescribeUnseenScore(const v1::Result& result) {
  const v1::Overlap& overlap = result.overlap();
  if (overlap.unseen_samples() == 0) return "no test sample was new";
  if (result.has_fit()) {
    return absl::StrFormat("MSE %.3g against %.3g for the training mean on %s, %s", result.fit().unseen_mse(),
                           result.fit().unseen_constant_mse(),
                           FormatCount(overlap.unseen_samples(), "distinct unseen point"),
                           DescribeEvidence(result.evidence()));
  }
  if (const v1::Overlap::Ranking& ranking = overlap.unseen_ranking(); overlap.has_unseen_ranking()) {
    return absl::StrFormat(
        "ROC AUC %.4f (95%% interval %.4f to %.4f) on %s, %s by a rank test; accuracy %.4f, against %.4f for "
        "a constant guess",
        ranking.roc_auc(), ranking.roc_auc_low(), ranking.roc_auc_high(), DescribeUnseenCount(result),
        DescribeEvidence(result.evidence()), overlap.unseen_accuracy(), overlap.unseen_baseline());
  }
  std::string text = absl::StrFormat("accuracy %.4f (95%% interval %.4f to %.4f) on %s, ",
                                     overlap.unseen_accuracy(), overlap.unseen_accuracy_low(),
                                     overlap.unseen_accuracy_high(), DescribeUnseenCount(result));
  if (overlap.unseen_baseline() != 0.5) {
    absl::StrAppendFormat(&text, "against %.4f for a constant guess, ", overlap.unseen_baseline());
  }
  return text + DescribeEvidence(result.evidence());
}

std::string DescribeRepeatedCiphertexts(const v1::Result& result, const std::string& subject) {
  return absl::StrFormat(
      "%s of %s repeat, which is itself a break: %.1f%% of test inputs occurred in training",
      result.has_one_shot() ? "Ciphertexts in the test" : "Ciphertexts", subject,
      100 * result.overlap().seen_fraction());
}

std::string DescribeClassifierVerdict(const v1::Result& result, const std::string& subject,
                                      const std::string& repetition) {
  const v1::Overlap& overlap = result.overlap();
  if (result.verdict() == v1::VERDICT_DISTINGUISHED) {
    return absl::StrFormat("The network distinguishes %s: %s.", subject, DescribeUnseenScore(result));
  }
  if (result.verdict() == v1::VERDICT_MEMORIZED && overlap.has_seen_iv_p_value()) {
    return absl::StrFormat(
        "The network scores %.4f over all draws of %s, but their IVs repeat those of its training. Nothing "
        "was shown beyond them: %s.",
        result.test().accuracy(), subject, DescribeUnseenScore(result));
  }
  if (result.verdict() == v1::VERDICT_MEMORIZED) {
    return absl::StrFormat(
        "%s, and over all draws a lookup table scores %.4f and the network %.4f. Nothing was shown beyond "
        "memory: %s.",
        repetition, overlap.lookup_accuracy(), result.test().accuracy(), DescribeUnseenScore(result));
  }
  if (result.evidence().required_samples() > 0) {
    return absl::StrFormat(
        "The test of %s is too short to show anything at alpha %g: it has %s, and even a perfect score needs "
        "%s%s.",
        subject, result.spec().evaluation().alpha(), DescribeUnseenCount(result),
        FormatWithSeparators(result.evidence().required_samples()),
        overlap.has_unseen_ranking() ? " with both classes in such proportions" : "");
  }
  const bool is_ranked = overlap.has_unseen_ranking();
  const double max_excess = is_ranked ? overlap.unseen_ranking().roc_auc_high() - 0.5
                                      : overlap.unseen_accuracy_high() - overlap.unseen_baseline();
  return absl::StrFormat(
      "The network did not distinguish %s: %s. The data still allows this network an advantage of up to "
      "%.4f%s, and says nothing of other attacks.",
      subject, DescribeUnseenScore(result), std::max(0.0, 2 * max_excess), is_ranked ? " (2 AUC - 1)" : "");
}

std::string DescribeBetterBaseline(const v1::Baselines& baselines, double alpha, std::string_view target) {
  const bool by_bits = baselines.bit_bias().p_value() < baselines.difference_table().p_value();
  const v1::Accuracy& best = by_bits ? baselines.bit_bias() : baselines.difference_table();
  if (!DoesBaselineDistinguish(baselines, alpha)) return "";
  return absl::StrFormat(" %s does distinguish %s, with accuracy %.4f.",
                         by_bits ? "The bias of single bits" : "A sampled table of output differences",
                         target, best.accuracy());
}

std::string DescribeCollapse(const v1::TestMetrics& test, std::string_view network, std::string_view output) {
  return test.collapsed()
             ? absl::StrCat(" ", network, " collapsed: it gives one ", output, " to nearly every sample.")
             : "";
}

std::string DescribeCaveats(const v1::Result& result) {
  std::string text;
  if (result.overlap().rivals() > 1 && result.overlap().unseen_samples() > 0) {
    absl::StrAppend(&text, " Validation samples recur in the test, so p is corrected for the ",
                    FormatWithSeparators(result.overlap().rivals()),
                    " sets of weights that validation chose from.");
  }
  if (result.overlap().near_duplicate_fraction() >= 0.01 && result.verdict() != v1::VERDICT_MEMORIZED) {
    absl::StrAppendFormat(&text, " %.1f%% of test rows were set aside as near-duplicates of seen rows.",
                          100 * result.overlap().near_duplicate_fraction());
  }
  for (const FileReference& reference : ListFiles(result.spec()))
    text += " " + DescribeUpload(*FindUpload(result.spec(), *reference.file, reference.use));
  const ExperimentDescription description = GetKind(result.spec()).describe(result.spec());
  if (!description.caveat.empty()) text += " " + description.caveat;
  if (description.has_identical_classes && result.verdict() != v1::VERDICT_NOT_DISTINGUISHED)
    text += " This verdict is therefore a false positive.";
  return text;
}

}  // namespace discern
