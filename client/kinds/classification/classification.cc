// The classes of a user's labelled set may be unbalanced, so its verdict and its searches use ROC AUC.

#include "absl/strings/str_format.h"
#include "client/kinds/kind.h"
#include "common/base/text.h"
#include "common/kinds/summary.h"

namespace discern {
namespace {

void AddClassificationTrialColumns(const v1::Result& result, Record& record) {
  AddEstimateColumns(result, record);
  record["roc auc"] = result.test().roc_auc();
  AddPValueColumn(result, record);
}

void AddClassificationRepeatColumns(std::span<const v1::Trial> repeats, Record& record) {
  AddDefaultRepeatColumns(repeats, record);
  RunningStats roc_auc;
  for (const v1::Trial& trial : repeats) {
    if (trial.result().has_test()) roc_auc.Add(trial.result().test().roc_auc());
  }
  if (roc_auc.count() > 0) record["roc auc"] = roc_auc.value();
}

std::vector<Row> FormatClassificationRows(const v1::Result& result) {
  const v1::TestMetrics& test = result.test();
  const v1::Overlap& overlap = result.overlap();
  if (!overlap.has_unseen_ranking()) return FormatClassifierRows(result);
  return {
      {"Accuracy",
       absl::StrCat(FormatWithInterval(test.accuracy(), test.accuracy_low(), test.accuracy_high()), ", ",
                    FormatCount(test.samples(), "row"))},
      // The p-value is that of the ROC AUC, not of the accuracy.
      {"Rates", absl::StrCat(FormatClassifierRates(test), ", ", FormatPValue(test.p_value()))},
      {"Overlap", absl::StrFormat("%.2f%% of test rows seen in training or validation, %.2f%% only as "
                                  "near-duplicates; lookup table %.4f",
                                  100 * overlap.seen_fraction(), 100 * overlap.near_duplicate_fraction(),
                                  overlap.lookup_accuracy())},
  };
}

}  // namespace

ClientKind MakeClassificationClientKind() {
  return {
      .name = "classification",
      .add_trial_columns = AddClassificationTrialColumns,
      .add_repeat_columns = AddClassificationRepeatColumns,
      .format_test_rows = FormatClassificationRows,
      .validation_axis = {"Validation ROC AUC"},
  };
}

}  // namespace discern
