// A prediction selects one of several predictors, and reports its accuracy for each bit of a word.

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "client/kinds/kind.h"
#include "common/kinds/prediction/summary.h"
#include "common/kinds/summary.h"

namespace discern {
namespace {

Records TabulatePredictors(const v1::Result& result) {
  Records records = Records::array();
  for (const v1::PredictionFindings::Predictor& predictor : result.prediction().predictors()) {
    records.push_back({{"predictor", predictor.name()},
                       {"word bits", predictor.word_bits()},
                       {"validation", predictor.validation_accuracy()},
                       {"found", predictor.detail()}});
  }
  return records;
}

// Names the least and the most predictable bit. `findings` must have at least one.
std::string FormatBitAccuracyRange(const v1::PredictionFindings& findings) {
  const auto [worst, best] = std::ranges::minmax_element(
      findings.bits(), {}, [](const auto& bit) { return bit.score().accuracy(); });
  return absl::StrFormat("from %.4f (bit %d) to %.4f (bit %d); whole words %.4f", worst->score().accuracy(),
                         worst->bit(), best->score().accuracy(), best->bit(), findings.word_accuracy());
}

Row FormatStreamTestRow(const v1::PredictionFindings::StreamTest& test, double alpha) {
  std::string heading = test.name();
  heading[0] = absl::ascii_toupper(heading[0]);
  return {heading, absl::StrCat(test.corrected_p_value() < alpha ? "fails" : "passes", ", ",
                                FormatPValue(test.corrected_p_value()), ": ", test.detail())};
}

std::vector<Row> FormatPredictionRows(const v1::Result& result) {
  const v1::PredictionFindings& findings = result.prediction();
  std::vector<Row> rows = {{"Winner", DescribePredictor(findings.winner())},
                           {"Accuracy", FormatTestAccuracy(result.test(), "word")}};
  if (result.overlap().unseen_samples() > 0 && findings.bits_size() > 1)
    rows.push_back({"Bits", FormatBitAccuracyRange(findings)});
  if (findings.has_compression_ratio()) {
    // Round up, so that the compression is never overstated.
    rows.push_back(
        {"Compression", absl::StrFormat("the winner's guesses compress the test's unseen words to %.2f%%",
                                        std::ceil(1e4 * findings.compression_ratio()) / 100)});
  }
  if (findings.repeat_length() > 0) rows.push_back({"Repeats", DescribeRepeats(result)});
  for (const v1::PredictionFindings::StreamTest& test : findings.stream_tests())
    rows.push_back(FormatStreamTestRow(test, result.spec().evaluation().alpha()));
  // A stored result may predate `stream_tests`.
  if (findings.stream_tests().empty() && findings.bias().words() > 0) {
    rows.push_back({"Bit bias", absl::StrCat(FormatPValue(findings.bias().p_value()), ": ",
                                             DescribeBias(findings.bias()))});
  }
  return rows;
}

std::vector<PlotSection> MakePredictionSections(std::span<const PlottedTrial> trials) {
  Chart chart("Accuracy by bit", {"Bit, from the right", Axis::kInteger}, {"Test accuracy"});
  chart.ShowChanceLevel();
  for (const PlottedTrial& plotted : trials) {
    if (plotted.trial.result().overlap().unseen_samples() == 0) continue;
    for (const v1::PredictionFindings::Bit& bit : plotted.trial.result().prediction().bits()) {
      chart.AddEstimate(plotted.label, bit.bit(),
                        {bit.score().accuracy(), {bit.score().accuracy_low(), bit.score().accuracy_high()}});
      chart.AddDashedPoint(plotted.label, bit.bit(), bit.baseline());
    }
  }
  PlotSection section = {"Bit by bit",
                         "The winner's accuracy on unseen words, with 95% intervals. The dashed line is the "
                         "accuracy of the best constant prediction."};
  section.AddIfNotEmpty(chart);
  return {section};
}

const v1::Generator* FindPredictionGenerator(const v1::Spec& spec) {
  return spec.prediction().has_generator() ? &spec.prediction().generator() : nullptr;
}

}  // namespace

ClientKind MakePredictionClientKind() {
  return {
      .name = "prediction",
      .detail_table =
          DetailTable{
              .title = "Predictors",
              .caption = "Validation data chose among them, and only the winner was tested.",
              .tabulate = TabulatePredictors,
          },
      .format_test_rows = FormatPredictionRows,
      .class_names = std::nullopt,
      .make_leading_sections = MakePredictionSections,
      .find_raw_generator = FindPredictionGenerator,
      .has_finite_training_set = true,
  };
}

}  // namespace discern
