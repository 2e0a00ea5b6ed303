// How the client presents each experiment kind. A kind has one row in registry.cc, with the same name as in
// common/kinds. The defaults suit a binary classifier, so such a kind needs no other code.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/kinds/defaults.h"
#include "client/output/chart.h"
#include "client/output/table.h"
#include "common/schema/writer.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// A trial whose curves a report draws.
struct PlottedTrial {
  const v1::Experiment* experiment;
  // As ListGridTrials returns it.
  v1::Trial trial;
  // Tells it from the report's other trials. Empty if there are none.
  std::string label;
  std::vector<v1::MetricPoint> metric_points = {};
};

// The maximum number of trials or searches that get charts of their own in one section.
inline constexpr size_t kMaxChartedTrials = 4;

// What the test estimate of a kind's results is.
enum class TestMetric : uint8_t { kAccuracy, kMse };

// A table of the findings within one result, such as an audit's rounds.
struct DetailTable {
  // The heading and the caption in a report.
  std::string_view title;
  std::string_view caption;
  Records (*tabulate)(const v1::Result& result) = nullptr;
  // Whether `discern table` prints it for a single result, in place of that result's one row.
  bool replaces_result_table = false;
};

struct ClassNames {
  std::string negative;
  std::string positive;
};

struct NamedEstimate {
  std::string name;
  Estimate estimate;
};

// A row of the registry. Unless stated otherwise, a `result` is of this kind and has a test.
struct ClientKind {
  // Its field in v1::Spec.
  std::string_view name;
  TestMetric test_metric = TestMetric::kAccuracy;

  // Result tables.

  // Appends the columns that follow "outcome" in the row of one trial.
  void (*add_trial_columns)(const v1::Result& result, Record& record) = AddDefaultTrialColumns;
  // The same for the row of one grid point. Any of `repeats` may lack a result.
  void (*add_repeat_columns)(std::span<const v1::Trial> repeats, Record& record) = AddDefaultRepeatColumns;
  // Settings that the trial chose while it ran, as (path, value). `result` may be empty. May be null.
  std::vector<FieldValue> (*list_chosen_settings)(const v1::Result& result) = nullptr;
  // A field of the kind's section shares a column with other kinds' fields of the same name, except for
  // these, whose meaning differs.
  std::vector<std::string_view> unshared_fields = {};
  // Titles of the kind's own columns that are also the names of spec fields. No setting gets such a title.
  std::vector<std::string_view> reserved_titles = {};
  std::optional<DetailTable> detail_table = std::nullopt;

  // Metric rows, each a heading and one line of text.

  std::vector<Row> (*format_test_rows)(const v1::Result& result) = FormatClassifierRows;
  std::vector<Row> (*format_speed_rows)(const v1::Result& result) = FormatTrainingSpeedRows;

  // Report plots.

  // The axis of a search's validation score.
  Axis validation_axis = {"Validation accuracy"};
  // Whether a result belongs to the spec's round count, and so is a point of the "Accuracy by round" chart.
  bool is_plotted_by_round = true;
  // The labels of the confusion matrix. Without them, the kind has no such matrix and no ROC curve.
  std::optional<ClassNames> class_names = ClassNames{"Class 0", "Class 1"};
  // Accuracies on training data, for the chart that compares seen and unseen samples. May be null.
  std::vector<NamedEstimate> (*list_training_estimates)(const v1::Result& result) = nullptr;
  // The kind's own sections, before and after the common ones. `trials` are all of a report's, and the
  // function must skip those of other kinds or with no result. May be null.
  std::vector<PlotSection> (*make_leading_sections)(std::span<const PlottedTrial> trials) = nullptr;
  std::vector<PlotSection> (*make_trailing_sections)(std::span<const PlottedTrial> trials) = nullptr;

  // `discern generate`. Both concern a resolved spec.

  // Returns the generator whose raw output `--out -` writes, or null if `spec` has none. May be null.
  const v1::Generator* (*find_raw_generator)(const v1::Spec& spec) = nullptr;
  // Whether the training samples come from a finite stream even if the spec names no file.
  bool has_finite_training_set = false;
};

// The rows of the registry.
std::span<const ClientKind> ListClientKinds();

// Returns a row with every default if `spec` has no kind that this client knows. That is so for the result of
// a sweep, and for an experiment from a newer server.
const ClientKind& GetClientKind(const v1::Spec& spec);

// Returns the title of the column for `metric`: "accuracy" or "mse".
std::string GetColumnTitle(TestMetric metric);

// Returns "TITLE: LABEL", or `title` alone if `label` is empty.
std::string FormatChartTitle(const std::string& title, const std::string& label);

}  // namespace discern
