#include "client/report/plots.h"

#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/report/result_table.h"
#include "common/base/text.h"
#include "common/kinds/kind.h"
#include "common/planning/grid.h"
#include "common/planning/repeats.h"
#include "common/schema/metric_names.h"
#include "common/schema/names.h"

namespace discern {
namespace {

// The number of colours in the charts' palette.
constexpr size_t kMaxPlottedTrials = 10;
constexpr size_t kMaxComparedRows = 64;
constexpr size_t kMaxLabelNameLength = 40;

std::string JoinNonEmpty(std::vector<std::string> parts, std::string_view separator) {
  std::erase(parts, "");
  return absl::StrJoin(parts, separator);
}

// Returns a text such as "#7 NAME: rounds=5". The id and name are omitted if `experiment` is the only one.
std::string FormatSeriesLabel(std::span<const v1::Experiment> all_experiments,
                              const v1::Experiment& experiment, const google::protobuf::Struct& parameters) {
  const v1::Spec& spec = experiment.spec();
  const std::string name = EscapeControlCharacters(
      spec.name().empty() ? GetOneofFieldName(spec) : spec.name(), kMaxLabelNameLength);
  const std::string prefix =
      all_experiments.size() > 1 ? JoinNonEmpty({"#" + experiment.id(), name}, " ") : "";
  return JoinNonEmpty({prefix, FormatParameters(parameters)}, ": ");
}

// Calls visit(experiment, repeats, estimate) for each grid point that has a test.
template <class Visit>
void ForEachEstimate(std::span<const v1::Experiment> experiments, const Visit& visit) {
  for (const v1::Experiment& experiment : experiments) {
    const std::vector<v1::Trial> grid_trials = ListGridTrials(experiment);
    for (const std::span<const v1::Trial> repeats : GroupRepeats(experiment.spec(), grid_trials)) {
      if (const std::optional<Estimate> estimate = GetTestEstimate(repeats))
        visit(experiment, repeats, *estimate);
    }
  }
}

// Compares the test estimates of all grid points. Has no charts if there are fewer than two.
PlotSection MakeComparisonSection(std::span<const v1::Experiment> experiments) {
  Chart accuracy_chart("Test accuracy", {"Accuracy"}, {"", Axis::kCategorical});
  Chart mse_chart("Test error", {"MSE", Axis::kLog}, {"", Axis::kCategorical});
  accuracy_chart.ShowChanceLevel();
  size_t row_count = 0;
  ForEachEstimate(experiments, [&](const v1::Experiment& experiment, auto repeats, const Estimate& estimate) {
    if (++row_count > kMaxComparedRows) return;
    Chart& chart =
        GetClientKind(repeats[0].spec()).test_metric == TestMetric::kMse ? mse_chart : accuracy_chart;
    chart.AddEstimate("", FormatSeriesLabel(experiments, experiment, SummarizeRepeats(repeats).parameters()),
                      estimate);
  });
  PlotSection section = {
      "Side by side",
      "Bars are 95% intervals: of the mean where there are repeats, and otherwise of the one test."};
  if (row_count > kMaxComparedRows)
    absl::StrAppend(&section.caption, " These are the first ", kMaxComparedRows, " rows of the table.");
  if (row_count < 2) return section;
  section.AddIfNotEmpty(accuracy_chart);
  section.AddIfNotEmpty(mse_chart);
  return section;
}

// Returns the first field named `rounds` at any depth of `message`, a resolved spec or a section of one.
// Returns 0 if there is none.
uint32_t FindRoundCount(const google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->name() == "rounds") return reflection.GetUInt32(message, field);
    if (field->is_repeated() || field->message_type() == nullptr) continue;
    if (const uint32_t rounds = FindRoundCount(reflection.GetMessage(message, field))) return rounds;
  }
  return 0;
}

// Returns the series of a grid point with `rounds` rounds. Points that differ only in their rounds get the
// same label.
std::string FormatRoundSeriesLabel(std::span<const v1::Experiment> all_experiments,
                                   const v1::Experiment& experiment, std::span<const v1::Trial> repeats,
                                   uint32_t rounds) {
  google::protobuf::Struct other_parameters = SummarizeRepeats(repeats).parameters();
  bool sweeps_rounds = false;
  for (const auto& [path, value] : repeats[0].parameters().fields())
    sweeps_rounds |= path.ends_with(".rounds") && other_parameters.mutable_fields()->erase(path) > 0;
  if (sweeps_rounds) return FormatSeriesLabel(all_experiments, experiment, other_parameters);
  // Separate experiments share a series if they have the same model family, parameters and subject.
  const v1::Spec& spec = repeats[0].spec();
  const std::string subject =
      absl::StrReplaceAll(GetKind(spec).describe(spec).subject, {{absl::StrCat(rounds, "-round "), ""}});
  return JoinNonEmpty(
      {std::string(GetOneofFieldName(spec.model())), FormatParameters(other_parameters), subject}, ", ");
}

// Plots test accuracy against the round count. Has no chart unless some series has several round counts.
PlotSection MakeAccuracyByRoundSection(std::span<const v1::Experiment> experiments) {
  std::map<std::string, std::multimap<uint32_t, Estimate>> curves_by_series;
  ForEachEstimate(experiments, [&](const v1::Experiment& experiment, auto repeats, const Estimate& estimate) {
    const uint32_t rounds = FindRoundCount(repeats[0].spec());
    if (rounds == 0 || !GetClientKind(repeats[0].spec()).is_plotted_by_round) return;
    curves_by_series[FormatRoundSeriesLabel(experiments, experiment, repeats, rounds)].emplace(rounds,
                                                                                               estimate);
  });
  Chart chart("Accuracy by round", {"Rounds", Axis::kInteger}, {"Test accuracy"});
  chart.ShowChanceLevel();
  bool has_several_round_counts = false;
  for (const auto& [series, curve] : curves_by_series) {
    has_several_round_counts |= curve.begin()->first != curve.rbegin()->first;
    for (const auto& [rounds, estimate] : curve) {
      if (curve.count(rounds) == 1) chart.AddLinePoint(series, rounds, estimate.value);
      chart.AddEstimate(series, rounds, estimate);
    }
  }
  PlotSection section = {
      "Accuracy by round",
      "Bars are 95% intervals, which may be smaller than their points. The grey line is chance accuracy."};
  if (has_several_round_counts) section.AddIfNotEmpty(chart);
  return section;
}

// Plots the validation score of each point of the search that `grid_trial` represents.
Chart MakeSearchHistoryChart(const v1::Experiment& experiment, const v1::Trial& grid_trial,
                             const std::string& label) {
  Chart chart(FormatChartTitle("Search history", label), {"Point", Axis::kInteger},
              GetClientKind(grid_trial.spec()).validation_axis);
  double best_score = -HUGE_VAL;
  int position = 0;
  for (const v1::Trial& trial : experiment.trials()) {
    const v1::SearchPoint& point = trial.point();
    if (point.search() != grid_trial.point().search()) continue;
    ++position;
    if (!point.has_score()) continue;
    // A higher score is better, so that of a regression is its negated MSE.
    best_score = std::max(best_score, point.score());
    chart.AddStepPoint("best so far", position, std::abs(best_score));
    chart.AddEstimate(point.outcome() == v1::SearchPoint::OUTCOME_PRUNED ? "pruned" : "complete", position,
                      {std::abs(point.score())});
    if (point.outcome() == v1::SearchPoint::OUTCOME_WINNER)
      chart.AddRing("winner", position, std::abs(point.score()));
  }
  return chart;
}

PlotSection MakeSearchHistorySection(std::span<const v1::Experiment> experiments) {
  PlotSection section = {"Search history",
                         "Each point's validation score, in the order sampled. Only the winner was tested."};
  size_t search_count = 0;
  for (const v1::Experiment& experiment : experiments) {
    if (!experiment.spec().sweep().has_search()) continue;
    for (const v1::Trial& grid_trial : ListGridTrials(experiment)) {
      if (++search_count > kMaxChartedTrials) continue;
      section.AddIfNotEmpty(MakeSearchHistoryChart(
          experiment, grid_trial, FormatSeriesLabel(experiments, experiment, grid_trial.parameters())));
    }
  }
  if (search_count > kMaxChartedTrials) {
    absl::StrAppend(&section.caption, " These are the first ", kMaxChartedTrials, " of ", search_count,
                    " searches.");
  }
  return section;
}

PlotSection MakeLearningCurveSection(std::span<const PlottedTrial> trials) {
  const Axis sample_axis = {"Training samples", Axis::kCount};
  Chart loss("Loss", sample_axis, {"Training (solid) and validation (dashed)", Axis::kLog});
  Chart accuracy("Validation accuracy", sample_axis, {"Accuracy"});
  Chart roc_auc("Validation ROC AUC", sample_axis, {"ROC AUC"});
  Chart mse("Validation error", sample_axis, {"MSE", Axis::kLog});
  const std::map<std::string_view, Chart*> score_charts_by_metric = {{kValidationAccuracyMetric, &accuracy},
                                                                     {kValidationRocAucMetric, &roc_auc},
                                                                     {kValidationMseMetric, &mse}};
  for (const PlottedTrial& plotted : trials) {
    for (const v1::MetricPoint& point : plotted.metric_points) {
      const auto sample_count = static_cast<double>(point.samples());
      for (const auto& [name, value] : point.values()) {
        if (name == "loss") loss.AddLinePoint(plotted.label, sample_count, value);
        if (name == kValidationLossMetric) loss.AddDashedPoint(plotted.label, sample_count, value);
        if (!score_charts_by_metric.contains(name)) continue;
        Chart& score_chart = *score_charts_by_metric.at(name);
        score_chart.AddLinePoint(plotted.label, sample_count, value);
        score_chart.AddDot(plotted.label, sample_count, value);
      }
    }
  }
  PlotSection section = {"Learning curves",
                         "The weights were selected on validation data, so the best validation score is "
                         "optimistic. Long curves are downsampled."};
  if (trials.size() == kMaxPlottedTrials)
    absl::StrAppend(&section.caption, " From here on, plots show ", kMaxPlottedTrials, " trials at most.");
  for (const Chart* chart : {&loss, &accuracy, &roc_auc, &mse}) section.AddIfNotEmpty(*chart);
  return section;
}

// Has one chart with every classifier's ROC curve, and confusion matrices for the first kMaxChartedTrials.
PlotSection MakeRocSection(std::span<const PlottedTrial> trials) {
  PlotSection section = {
      "ROC and confusion matrix",
      "Over all test samples. The first four trials have a matrix, whose rows add up to 100%."};
  Chart roc_chart("ROC", {"False positive rate", Axis::kUnit}, {"True positive rate", Axis::kUnit});
  roc_chart.ShowDiagonal();
  for (const PlottedTrial& plotted : trials) {
    const v1::Result& result = plotted.trial.result();
    const std::optional<ClassNames>& class_names = GetClientKind(result.spec()).class_names;
    if (!result.has_test() || !class_names) continue;
    for (int step = 0; step < result.test().roc_size(); ++step)
      roc_chart.AddLinePoint(plotted.label, Roc::GetFalsePositiveRate(step), result.test().roc(step));
    if (section.charts.size() == kMaxChartedTrials) continue;
    section.charts.push_back(MakeConfusionMatrix(plotted.label.empty() ? "Confusion matrix" : plotted.label,
                                                 result.test(), class_names->negative,
                                                 class_names->positive));
  }
  if (!roc_chart.empty()) section.charts.insert(section.charts.begin(), roc_chart.ToVegaLite());
  return section;
}

// Returns the accuracies of a tested `result` on seen and on unseen samples. `is_detailed` adds the overall
// accuracy and that of a lookup table.
std::vector<NamedEstimate> ListOverlapEstimates(const v1::Result& result, bool is_detailed) {
  const v1::Overlap& overlap = result.overlap();
  std::vector<NamedEstimate> estimates;
  if (const ClientKind& kind = GetClientKind(result.spec()); kind.list_training_estimates != nullptr)
    estimates = kind.list_training_estimates(result);
  if (overlap.has_seen_accuracy()) estimates.push_back({"seen in training", {overlap.seen_accuracy()}});
  if (is_detailed) estimates.push_back({"all test draws", GetTestEstimate(result)});
  if (overlap.unseen_samples() > 0) {
    estimates.push_back({"distinct and unseen",
                         {overlap.unseen_accuracy(),
                          Interval{overlap.unseen_accuracy_low(), overlap.unseen_accuracy_high()}}});
  }
  if (is_detailed && overlap.seen_fraction() > 0)
    estimates.push_back({"lookup table", {overlap.lookup_accuracy()}});
  return estimates;
}

// Has a row for each estimate if there is one trial, and otherwise a row for each trial.
PlotSection MakeOverlapSection(std::span<const PlottedTrial> trials) {
  Chart chart("Seen against unseen", {"Accuracy"}, {"", Axis::kCategorical});
  chart.ShowChanceLevel();
  const bool is_single_trial = trials.size() == 1;
  for (const PlottedTrial& plotted : trials) {
    const v1::Result& result = plotted.trial.result();
    if (!result.has_test() || GetClientKind(result.spec()).test_metric != TestMetric::kAccuracy) continue;
    for (const auto& [name, estimate] : ListOverlapEstimates(result, /*is_detailed=*/is_single_trial)) {
      if (is_single_trial) {
        chart.AddEstimate("", name, estimate);
      } else {
        chart.AddEstimate(name, plotted.label, estimate);
      }
    }
  }
  PlotSection section = {
      "Learning or memory",
      "Only unseen samples can show learning. Accuracy on seen ones is drawn where the test has some."};
  section.AddIfNotEmpty(chart);
  return section;
}

}  // namespace

std::vector<PlottedTrial> SelectPlottedTrials(std::span<const v1::Experiment> experiments) {
  // Keyed by (repeat index, grid point index). Every first repeat thus precedes any second one, and equal
  // keys keep the order of `experiments`.
  std::multimap<std::pair<size_t, size_t>, PlottedTrial> candidates;
  for (const v1::Experiment& experiment : experiments) {
    const size_t repeat_count = std::max(experiment.spec().sweep().repeats(), 1U);
    std::vector<v1::Trial> grid_trials = ListGridTrials(experiment);
    for (size_t i = 0; i < grid_trials.size(); ++i) {
      if (grid_trials[i].attempts() == 0) continue;
      std::string label = FormatSeriesLabel(experiments, experiment, grid_trials[i].parameters());
      candidates.emplace(std::pair(i % repeat_count, i / repeat_count),
                         PlottedTrial{&experiment, std::move(grid_trials[i]), std::move(label)});
    }
  }
  std::vector<PlottedTrial> selected;
  for (auto& [rank, candidate] : candidates) {
    if (selected.size() < kMaxPlottedTrials) selected.push_back(std::move(candidate));
  }
  std::ranges::sort(selected, {}, [](const PlottedTrial& plotted) {
    return std::pair(plotted.experiment, plotted.trial.number());
  });
  return selected;
}

std::vector<PlotSection> MakePlotSections(std::span<const v1::Experiment> experiments,
                                          std::span<const PlottedTrial> trials) {
  std::vector<PlotSection> sections;
  for (const ClientKind& kind : ListClientKinds()) {
    if (kind.make_leading_sections != nullptr)
      std::ranges::move(kind.make_leading_sections(trials), std::back_inserter(sections));
  }
  sections.push_back(MakeAccuracyByRoundSection(experiments));
  sections.push_back(MakeComparisonSection(experiments));
  sections.push_back(MakeSearchHistorySection(experiments));
  sections.push_back(MakeLearningCurveSection(trials));
  sections.push_back(MakeRocSection(trials));
  sections.push_back(MakeOverlapSection(trials));
  for (const ClientKind& kind : ListClientKinds()) {
    if (kind.make_trailing_sections != nullptr)
      std::ranges::move(kind.make_trailing_sections(trials), std::back_inserter(sections));
  }
  std::erase_if(sections, [](const PlotSection& section) { return section.charts.empty(); });
  return sections;
}

}  // namespace discern
