#include "client/report/result_table.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "client/report/experiment_view.h"
#include "client/report/metric_rows.h"
#include "client/report/settings.h"
#include "tests/support.h"

namespace discern {
namespace {

// Adds a DISTINGUISHED trial with an accuracy of 0.75 (0.7 to 0.8) on 1,000 samples, and returns its result.
// `spec_yaml` is not resolved, so the trial has no settings other than those in it.
v1::Result& AddTestedTrial(v1::Experiment& experiment, const char* spec_yaml) {
  v1::Trial& trial = *experiment.add_trials();
  trial.set_number(experiment.trials_size());
  trial.set_state(v1::STATE_SUCCEEDED);
  *trial.mutable_spec() = ParseSpecOrDie(spec_yaml);
  v1::Result& result = *trial.mutable_result();
  *result.mutable_spec() = trial.spec();
  result.set_verdict(v1::VERDICT_DISTINGUISHED);
  result.mutable_evidence()->set_distinguished_p_value(0.0002);
  v1::TestMetrics& test = *result.mutable_test();
  test.set_accuracy(0.75);
  test.set_accuracy_low(0.7);
  test.set_accuracy_high(0.8);
  test.set_roc_auc(0.875);
  test.set_samples(1000);
  test.set_p_value(0.0001);
  return result;
}

// Adds an audit that distinguished all of the 6 rounds that it was allowed to try.
v1::Result& AddAuditTrial(v1::Experiment& experiment) {
  v1::Result& result = AddTestedTrial(experiment, "audit: {cipher: speck32/64, rounds: 6}");
  result.set_highest_round(6);
  result.mutable_audit()->set_full_rounds(22);
  result.mutable_audit()->add_rounds()->set_rounds(6);
  return result;
}

v1::Result& AddRegressionTrial(v1::Experiment& experiment) {
  v1::Result& result = AddTestedTrial(experiment, "regression: {logistic_map: {rate: 3.9}}");
  result.mutable_test()->set_mse(0.002);
  result.mutable_fit()->set_mse_low(0.001);
  result.mutable_fit()->set_mse_high(0.003);
  return result;
}

std::vector<Row> TabulateToRows(const v1::Experiment& experiment) {
  return ConvertToRows(TabulateGridPoints({&experiment, 1}));
}

Row ListMetricHeadings(const v1::Result& result) {
  Row headings;
  for (const Row& row : FormatMetricRows(result)) headings.push_back(row[0]);
  return headings;
}

TEST(ResultTable, ClassifierHasAccuracyIntervalAndPValue) {
  v1::Experiment experiment;
  AddTestedTrial(experiment, "indistinguishability: {cipher: speck32/64}");
  EXPECT_THAT(TabulateToRows(experiment),
              testing::ElementsAre(Row{"trial", "outcome", "accuracy", "low", "high", "p"},
                                   Row{"1", "DISTINGUISHED", "0.7500", "0.7000", "0.8000", "0.0002"}));
}

TEST(ResultTable, RegressionHasMseInPlaceOfAccuracy) {
  v1::Experiment experiment;
  AddRegressionTrial(experiment);
  EXPECT_THAT(TabulateToRows(experiment),
              testing::ElementsAre(Row{"trial", "outcome", "mse", "low", "high", "p"},
                                   Row{"1", "DISTINGUISHED", "0.002", "0.001", "0.003", "0.0002"}));
}

TEST(ResultTable, ClassificationAddsRocAuc) {
  v1::Experiment experiment;
  AddTestedTrial(experiment, "classification: {}");
  EXPECT_THAT(
      TabulateToRows(experiment),
      testing::ElementsAre(Row{"trial", "outcome", "accuracy", "low", "high", "roc auc", "p"},
                           Row{"1", "DISTINGUISHED", "0.7500", "0.7000", "0.8000", "0.8750", "0.0002"}));
}

TEST(ResultTable, AuditAddsHighestRoundAndMargin) {
  v1::Experiment experiment;
  AddAuditTrial(experiment);
  EXPECT_THAT(
      TabulateToRows(experiment),
      testing::ElementsAre(Row{"trial", "outcome", "highest round", "accuracy", "low", "high", "p", "margin"},
                           Row{"1", "DISTINGUISHED", "6", "0.7500", "0.7000", "0.8000", "0.0002",
                               "none: raise audit.rounds"}));
}

TEST(ResultTable, RepeatsAreSummarizedInOneRow) {
  v1::Experiment experiment;
  experiment.mutable_spec()->mutable_sweep()->set_repeats(2);
  AddAuditTrial(experiment);
  AddAuditTrial(experiment);
  const Records records = TabulateGridPoints({&experiment, 1});
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(ConvertToRows(records)[0],
            (Row{"repeats", "outcome", "accuracy", "low", "high", "highest round", "deviation", "margin"}));
  EXPECT_EQ(records[0]["repeats"].get<int>(), 2);
  EXPECT_EQ(records[0]["accuracy"].get<double>(), 0.75);
  EXPECT_EQ(records[0]["highest round"].get<std::string>(), "6, 6");
}

TEST(ResultTable, HasColumnOnlyForSettingThatDiffers) {
  v1::Experiment experiment;
  AddTestedTrial(experiment, "differential: {cipher: speck32/64, rounds: 5}");
  AddTestedTrial(experiment, "differential: {cipher: speck32/64, rounds: 6}");
  const std::vector<Row> rows = TabulateToRows(experiment);
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[0], (Row{"trial", "rounds", "outcome", "accuracy", "low", "high", "p"}));
  EXPECT_EQ(rows[1][1], "5");
  EXPECT_EQ(rows[2][1], "6");
}

TEST(ResultTable, KindsShareColumnUnlessTheFieldIsUnshared) {
  EXPECT_EQ(GetSettingColumn("differential.rounds"), "rounds");
  EXPECT_EQ(GetSettingColumn("audit.cipher"), "cipher");
  EXPECT_EQ(GetSettingColumn("audit.rounds"), "audit.rounds");
  EXPECT_EQ(GetSettingColumn("siamese.margin"), "siamese.margin");
  EXPECT_EQ(GetSettingColumn("training.samples"), "training.samples");
}

TEST(ResultTable, OutcomeOfRepeatsCountsEachOutcome) {
  std::vector<v1::Trial> repeats(3);
  for (v1::Trial& trial : repeats) trial.set_state(v1::STATE_QUEUED);
  EXPECT_EQ(FormatOutcome(repeats), "QUEUED");
  repeats[0].set_state(v1::STATE_FAILED);
  EXPECT_EQ(FormatOutcome(repeats), "1 FAILED, 2 QUEUED");
}

TEST(ResultTable, ParameterPathIsShortenedUnlessAmbiguous) {
  google::protobuf::Struct parameters;
  auto& fields = *parameters.mutable_fields();
  fields["training.optimizer"].set_string_value("adam");
  fields["siamese.loss"].set_string_value("contrastive");
  fields["training.loss"].set_string_value("mse");
  EXPECT_EQ(FormatParameters(parameters), "siamese.loss=contrastive, training.loss=mse, optimizer=adam");
}

TEST(MetricRows, AccuracyRowHasIntervalSampleCountAndPValue) {
  v1::Experiment experiment;
  const v1::Result& result = AddTestedTrial(experiment, "indistinguishability: {cipher: speck32/64}");
  EXPECT_EQ(FormatMetricRows(result)[0],
            (Row{"Accuracy", "0.7500 (95% interval 0.7000 to 0.8000), 1,000 draws, p = 0.0001"}));
  EXPECT_EQ(ListMetricHeadings(result), (Row{"Accuracy", "Rates", "Overlap", "Ran with"}));
}

TEST(MetricRows, EachKindHasItsOwnRows) {
  v1::Experiment experiment;
  v1::Result& audit = AddAuditTrial(experiment);
  audit.mutable_baselines();
  audit.mutable_validation();
  audit.mutable_audit()->set_searched_differences(100);
  EXPECT_EQ(ListMetricHeadings(audit), (Row{"Margin", "Accuracy", "Rates", "Overlap", "Bit bias",
                                            "Sampled table", "Training", "Search", "Ran with"}));
  EXPECT_EQ(ListMetricHeadings(AddRegressionTrial(experiment)),
            (Row{"MSE", "Errors", "Baselines", "Overlap", "Ran with"}));
  EXPECT_EQ(ListMetricHeadings(AddTestedTrial(experiment, "siamese: {}")),
            (Row{"One-shot", "Ties", "Ran with"}));
}

TEST(ExperimentView, TrialShowsItsParametersAndError) {
  v1::Trial trial;
  trial.set_number(2);
  trial.set_state(v1::STATE_FAILED);
  trial.set_error("out of memory");
  (*trial.mutable_parameters()->mutable_fields())["training.optimizer"].set_string_value("adam");
  std::ostringstream out;
  PrintTrial("7", trial, out);
  EXPECT_EQ(out.str(), "Experiment 7, trial 2 (optimizer=adam): FAILED\n\nout of memory\n");
}

}  // namespace
}  // namespace discern
