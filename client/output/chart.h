// Builds charts as Vega-Lite specifications, which the report's JavaScript renders.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "common/planning/repeats.h"
#include "discern/v1/result.pb.h"

namespace discern {

using Json = nlohmann::ordered_json;

struct Axis {
  enum Scale : uint8_t {
    kLinear,
    kLog,
    // Linear, from 0 to 1.
    kUnit,
    // Linear, with ticks only at integers.
    kInteger,
    // Linear from 0, with SI prefixes on the ticks.
    kCount,
    // One position for each distinct string. Only for the y axis.
    kCategorical,
  };

  std::string title;
  Scale scale = kLinear;
};

// A two-axis chart whose marks are coloured by series name. A value that a log scale cannot show is dropped.
// Strings are emitted only as data, never inside a Vega expression, so they need no escaping.
class Chart {
 public:
  Chart(std::string title, Axis x_axis, Axis y_axis)
      : title_(std::move(title)), x_axis_(std::move(x_axis)), y_axis_(std::move(y_axis)) {}

  // These add a vertex to the solid, dashed or step line of `series`.
  void AddLinePoint(const std::string& series, double x, double y) { AddMark("line", series, x, y); }
  void AddDashedPoint(const std::string& series, double x, double y) { AddMark("dashes", series, x, y); }
  void AddStepPoint(const std::string& series, double x, double y) { AddMark("steps", series, x, y); }

  void AddDot(const std::string& series, double x, double y) { AddMark("dot", series, x, y); }
  void AddRing(const std::string& series, double x, double y) { AddMark("ring", series, x, y); }
  void AddVerticalBar(const std::string& series, double x, double bottom, double top);
  // Adds a point with an error bar. `position` is a category if the y axis is categorical, and otherwise an
  // x value.
  void AddEstimate(const std::string& series, const Json& position, const Estimate& estimate);

  // Draws a grey line at 0.5 on the axis of the estimates.
  void ShowChanceLevel() { shows_chance_level_ = true; }
  // Draws a grey line from (0, 0) to (1, 1).
  void ShowDiagonal() { shows_diagonal_ = true; }

  bool empty() const { return data_rows_.empty(); }
  Json ToVegaLite() const;

 private:
  // Returns false, and adds nothing, if a log axis gets a value of 0 or less.
  bool AddMark(const char* mark, const std::string& series, const Json& x, const Json& y);
  bool is_horizontal() const { return y_axis_.scale == Axis::kCategorical; }

  std::string title_;
  Axis x_axis_;
  Axis y_axis_;
  Json data_rows_ = Json::array();
  bool shows_chance_level_ = false;
  bool shows_diagonal_ = false;
};

// Returns a Vega-Lite specification with the report's style, `title` and `data_rows`, but no marks.
Json MakeBaseChart(const std::string& title, const Json& data_rows);

// Returns a 2 x 2 heat map of the rates in `test`. Each row is a true class, and sums to 100%.
Json MakeConfusionMatrix(const std::string& title, const v1::TestMetrics& test,
                         const std::string& negative_class, const std::string& positive_class);

// Charts under one heading of a report. A section with no charts is omitted.
struct PlotSection {
  std::string title;
  std::string caption;
  // Vega-Lite specifications.
  std::vector<Json> charts = {};

  void AddIfNotEmpty(const Chart& chart) {
    if (!chart.empty()) charts.push_back(chart.ToVegaLite());
  }
};

}  // namespace discern
