#include "common/kinds/prediction/summary.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/kinds/kind.h"

namespace discern {
namespace {

using StreamTestResult = v1::PredictionFindings::StreamTest;

std::string DescribeWinnerScore(const v1::Result& result) {
  const v1::Overlap& overlap = result.overlap();
  const uint32_t bits = result.prediction().winner().word_bits();
  return absl::StrFormat(
      "accuracy %.4f a bit (95%% interval %.4f to %.4f) against %.4f for a blind guess, on %s",
      overlap.unseen_accuracy(), overlap.unseen_accuracy_low(), overlap.unseen_accuracy_high(),
      overlap.unseen_baseline(),
      FormatCount(overlap.unseen_samples(),
                  bits == 1 ? "unseen bit" : absl::StrCat("unseen ", bits, "-bit word")));
}

// Returns sentences on what the test and the stream are too short to show, or "".
std::string DescribeSizeRequirements(const v1::Result& result) {
  const v1::PredictionFindings& findings = result.prediction();
  std::string text;
  if (findings.required_test_samples() > 0) {
    absl::StrAppendFormat(
        &text,
        " The test is too short to show any prediction: it has %s, and even a perfect predictor "
        "needs evaluation.test_samples of at least %s.",
        FormatCount(result.test().samples(), "sample"),
        FormatWithSeparators(findings.required_test_samples()));
  }
  if (findings.length_requirements().empty()) return text;
  const auto format_requirement = [](std::string* out,
                                     const v1::PredictionFindings::LengthRequirement& requirement) {
    absl::StrAppend(out, requirement.defect(), ", which needs ", FormatCount(requirement.length(), "symbol"));
  };
  return absl::StrCat(text, " The stream is too short to show ",
                      absl::StrJoin(findings.length_requirements(), ", or ", format_requirement), ".");
}

std::string DescribeNoFinding(const v1::Result& result, const std::string& subject,
                              const std::string& evidence) {
  const v1::Overlap& overlap = result.overlap();
  return absl::StrFormat(
      "No predictor beat chance on %s, and no test of the whole stream found a defect. The best on "
      "validation data, "
      "%s, has %s, %s. The data still allows it an advantage of up to %.4f, and says nothing of other "
      "attacks.%s",
      subject, DescribePredictor(result.prediction().winner()), DescribeWinnerScore(result), evidence,
      std::max(0.0, 2 * (overlap.unseen_accuracy_high() - overlap.unseen_baseline())),
      DescribeSizeRequirements(result));
}

std::string DescribePredictable(const v1::Result& result, const std::string& subject,
                                const std::string& evidence) {
  const v1::PredictionFindings& findings = result.prediction();
  std::string text =
      absl::StrFormat("The output of %s is predictable, best by %s: %s, %s.", subject,
                      DescribePredictor(findings.winner()), DescribeWinnerScore(result), evidence);
  const auto best_bit = std::ranges::max_element(
      findings.bits(), {}, [](const auto& bit) { return bit.score().accuracy() - bit.baseline(); });
  if (best_bit->score().accuracy_low() > result.overlap().unseen_accuracy_high() &&
      best_bit->score().p_value() < result.spec().evaluation().alpha())
    absl::StrAppendFormat(&text, " Bit %d reaches %.4f.", best_bit->bit(), best_bit->score().accuracy());
  return text;
}

// Returns the predicate of a sentence whose subject is the stream. `adverb` is "" or "also ".
std::string DescribeFailedTest(const StreamTestResult& test, std::string_view adverb) {
  return test.name() == kBitBiasTestName
             ? absl::StrCat("is ", adverb, "biased: ", test.detail())
             : absl::StrCat(adverb, "fails the ", test.name(), " test: ", test.detail());
}

std::string DescribeDefects(const v1::Result& result, const std::string& subject,
                            const std::string& evidence) {
  const v1::PredictionFindings& findings = result.prediction();
  // The verdict is based on the smallest p-value. Any other finding is reported only if it passes
  // Bonferroni's correction for the trials.
  const double trial_alpha = result.spec().evaluation().alpha() / result.evidence().trials();
  const auto is_significant = [&](double p_value) {
    return p_value < trial_alpha || p_value <= result.overlap().unseen_p_value();
  };
  std::vector<StreamTestResult> failed_tests;
  for (const StreamTestResult& test : findings.stream_tests()) {
    if (is_significant(test.corrected_p_value())) failed_tests.push_back(test);
  }
  std::ranges::stable_sort(failed_tests, {}, &StreamTestResult::corrected_p_value);

  std::string text;
  if (is_significant(findings.predicted_p_value() / kWinnerAlphaFraction)) {
    text = DescribePredictable(result, subject, evidence);
  } else if (failed_tests.empty()) {
    // A stored trial that predates `stream_tests` is summarized again when its sweep ends.
    text = absl::StrFormat("The output of %s is biased: %s, %s.", subject, DescribeBias(findings.bias()),
                           evidence);
  } else {
    text = absl::StrFormat("The output of %s %s, %s. No predictor was shown to add to that.", subject,
                           DescribeFailedTest(failed_tests.front(), ""), evidence);
    failed_tests.erase(failed_tests.begin());
  }
  // One defect often fails several tests, which `stream_tests` lists in full.
  if (!failed_tests.empty())
    absl::StrAppend(&text, " It ", DescribeFailedTest(failed_tests.front(), "also "), ".");
  if (findings.repeat_length() > 0)
    absl::StrAppend(&text, " It also repeats: ", DescribeRepeats(result), ".");
  return text;
}

std::string DescribePredictionVerdict(const v1::Result& result) {
  const std::string subject = GetKind(result.spec()).describe(result.spec()).subject;
  const std::string evidence = DescribeEvidence(result.evidence());
  if (result.verdict() == v1::VERDICT_DISTINGUISHED) return DescribeDefects(result, subject, evidence);
  if (result.verdict() == v1::VERDICT_NOT_DISTINGUISHED) return DescribeNoFinding(result, subject, evidence);
  return absl::StrFormat(
      "The output of %s repeats, which is itself a break: %s. Nothing was shown beyond that.", subject,
      DescribeRepeats(result));
}

}  // namespace

void SummarizePrediction(v1::Result& result) {
  result.set_summary(DescribePredictionVerdict(result) +
                     DescribeCollapse(result.test(), "The network", "class") + DescribeCaveats(result));
}

std::string DescribePredictor(const v1::PredictionFindings::Predictor& predictor) {
  return predictor.detail().empty() ? predictor.name()
                                    : absl::StrCat(predictor.name(), " [", predictor.detail(), "]");
}

std::string DescribeBias(const v1::PredictionFindings::Bias& bias) {
  return absl::StrFormat("%s is 1 in %.4f of %s, against %.4f for a uniform source",
                         bias.word_bits() == 1 ? "a bit" : absl::StrCat("bit ", bias.bit()), bias.ones(),
                         FormatWordCount(bias.words(), bias.word_bits()), bias.expected());
}

std::string DescribeRepeats(const v1::Result& result) {
  const v1::PredictionFindings& findings = result.prediction();
  // A copy cannot begin at index 0, so that marks a stored result that predates `repeat_position`.
  const bool has_position = findings.repeat_position() > 0;
  return absl::StrFormat(
      "a block of %s%s had occurred %s earlier, and %.3g%% of the %s is such copies",
      FormatCount(findings.repeat_length(), "symbol"),
      has_position ? " at index " + FormatWithSeparators(findings.repeat_position()) : "",
      FormatCount(findings.repeat_distance(), "symbol"),
      100 * (has_position ? findings.repeated_fraction() : result.overlap().seen_fraction()),
      has_position ? "stream" : "test");
}

std::string FormatWordCount(uint64_t count, uint32_t word_bits) {
  return FormatCount(count, word_bits == 1   ? "bit"
                            : word_bits == 8 ? "byte"
                                             : absl::StrCat(word_bits, "-bit word"));
}

}  // namespace discern
