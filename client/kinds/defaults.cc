#include "client/kinds/defaults.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "client/kinds/kind.h"
#include "common/base/text.h"
#include "common/kinds/summary.h"
#include "common/planning/repeats.h"

namespace discern {
namespace {

void AddIntervalColumns(const v1::Spec& spec, const Estimate& estimate, Record& record) {
  record[GetColumnTitle(GetClientKind(spec).test_metric)] = estimate.value;
  record["low"] = estimate.interval.low;
  record["high"] = estimate.interval.high;
}

}  // namespace

void AddEstimateColumns(const v1::Result& result, Record& record) {
  AddIntervalColumns(result.spec(), GetTestEstimate(result), record);
}

void AddMeanEstimateColumns(std::span<const v1::Trial> repeats, Record& record) {
  if (const std::optional<Estimate> estimate = GetTestEstimate(repeats))
    AddIntervalColumns(repeats[0].spec(), *estimate, record);
}

void AddPValueColumn(const v1::Result& result, Record& record) {
  record["p"] = result.verdict() == v1::VERDICT_MEMORIZED ? result.evidence().memorized_p_value()
                                                          : result.evidence().distinguished_p_value();
}

void AddDeviationColumn(std::span<const v1::Trial> repeats, Record& record) {
  if (const v1::Repeats summary = SummarizeRepeats(repeats); summary.has_deviation())
    record["deviation"] = summary.deviation();
}

void AddDefaultTrialColumns(const v1::Result& result, Record& record) {
  AddEstimateColumns(result, record);
  AddPValueColumn(result, record);
}

void AddDefaultRepeatColumns(std::span<const v1::Trial> repeats, Record& record) {
  AddMeanEstimateColumns(repeats, record);
  AddDeviationColumn(repeats, record);
}

std::string FormatWithInterval(double value, double low, double high) {
  return absl::StrFormat("%.4f (95%% interval %.4f to %.4f)", value, low, high);
}

std::string FormatTestAccuracy(const v1::TestMetrics& test, std::string_view sample_noun) {
  return absl::StrCat(FormatWithInterval(test.accuracy(), test.accuracy_low(), test.accuracy_high()), ", ",
                      FormatCount(test.samples(), sample_noun), ", ", FormatPValue(test.p_value()));
}

std::string FormatClassifierRates(const v1::TestMetrics& test) {
  return absl::StrFormat("TPR %.4f, TNR %.4f, precision %.4f, F1 %.4f, ROC AUC %.4f", test.tpr(), test.tnr(),
                         test.precision(), test.f1(), test.roc_auc());
}

std::vector<Row> FormatClassifierRows(const v1::Result& result) {
  return {
      {"Accuracy", FormatTestAccuracy(result.test(), "draw")},
      {"Rates", FormatClassifierRates(result.test())},
      {"Overlap",
       absl::StrFormat("%.2f%% of test inputs seen in training, lookup table %.4f",
                       100 * result.overlap().seen_fraction(), result.overlap().lookup_accuracy())},
  };
}

std::vector<Row> FormatTrainingSpeedRows(const v1::Result& result) {
  if (!result.has_validation()) return {};
  const v1::Speed& speed = result.speed();
  return {
      Row{"Training", absl::StrFormat("%s in %.1f s, %s a second",
                                      FormatCount(speed.train_samples(), "sample"), speed.train_seconds(),
                                      FormatWithSeparators(std::llround(speed.train_samples_per_second())))}};
}

}  // namespace discern
