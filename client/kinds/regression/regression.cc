// A regression is measured by its MSE, and has plots of its fit in place of a classifier's.

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/kinds/kind.h"
#include "common/base/text.h"

namespace discern {
namespace {

std::vector<Row> FormatRegressionRows(const v1::Result& result) {
  const v1::Fit& fit = result.fit();
  const auto append_fraction = [](std::string* out, const v1::Fit::Within& within) {
    absl::StrAppendFormat(out, "%.1f%% within %g", 100 * within.share(), within.error());
  };
  return {
      {"MSE", absl::StrFormat("%.3g on %s; circular %.3g, median error %.2g", result.test().mse(),
                              FormatCount(result.test().samples(), "draw"), result.test().circular_mse(),
                              fit.median_error())},
      {"Errors", absl::StrJoin(fit.within(), ", ", append_fraction)},
      {"Baselines", absl::StrFormat("MSE %.3g for a constant, %.3g for the nearest neighbour",
                                    fit.constant_mse(), fit.nearest_neighbour_mse())},
      {"Overlap",
       absl::StrFormat("%.2f%% of test points seen in training", 100 * result.overlap().seen_fraction())},
  };
}

// Plots the generator's map and the network's predictions over one interval of the inputs.
Chart MakeFitChart(const v1::Fit& fit, const std::string& label) {
  Chart chart(FormatChartTitle("Fit", label), {"Value"}, {"Next value", Axis::kUnit});
  const auto& points = fit.stretch();
  for (int i = 0; i < points.inputs_size(); ++i) {
    chart.AddLinePoint("generator", points.inputs(i), points.truths(i));
    chart.AddDot("network", points.inputs(i), points.predictions(i));
  }
  return chart;
}

// Plots predictions against targets for a sample of the test points.
Chart MakeScatterChart(const v1::Fit& fit, const std::string& label) {
  Chart chart(FormatChartTitle("Scatter", label), {"Truth", Axis::kUnit}, {"Prediction", Axis::kUnit});
  chart.ShowDiagonal();
  for (int i = 0; i < fit.sample().truths_size(); ++i)
    chart.AddDot("", fit.sample().truths(i), fit.sample().predictions(i));
  return chart;
}

// Draws the histograms of all `trials` together. Their bins divide the errors from -1 to 1 evenly.
Chart MakeErrorHistogram(std::span<const PlottedTrial> trials) {
  // A bar on a log scale cannot start at 0.
  constexpr double kBarBottom = 0.5;
  Chart chart("Errors", {"Prediction less truth"}, {"Draws in each bin of 0.008", Axis::kLog});
  for (const PlottedTrial& plotted : trials) {
    const v1::Fit& fit = plotted.trial.result().fit();
    for (int bin = 0; bin < fit.error_histogram_size(); ++bin) {
      const double bin_center = (2.0 * bin + 1) / fit.error_histogram_size() - 1;
      chart.AddVerticalBar(plotted.label, bin_center, kBarBottom, fit.error_histogram(bin));
    }
  }
  return chart;
}

std::vector<PlotSection> MakeRegressionSections(std::span<const PlottedTrial> trials) {
  PlotSection section = {
      "The fit",
      "The fit shows an interval of the inputs, and the scatter 300 test samples. The histogram has all test "
      "samples."};
  for (const PlottedTrial& plotted : trials) {
    if (section.charts.size() == 2 * kMaxChartedTrials) break;
    section.AddIfNotEmpty(MakeFitChart(plotted.trial.result().fit(), plotted.label));
    section.AddIfNotEmpty(MakeScatterChart(plotted.trial.result().fit(), plotted.label));
  }
  section.AddIfNotEmpty(MakeErrorHistogram(trials));
  return {section};
}

}  // namespace

ClientKind MakeRegressionClientKind() {
  return {
      .name = "regression",
      .test_metric = TestMetric::kMse,
      .format_test_rows = FormatRegressionRows,
      .validation_axis = {"Validation MSE", Axis::kLog},
      .class_names = std::nullopt,
      .make_trailing_sections = MakeRegressionSections,
  };
}

}  // namespace discern
