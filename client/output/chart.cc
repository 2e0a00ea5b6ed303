#include "client/output/chart.h"

#include <cmath>
#include <set>

namespace discern {
namespace {

// In pixels.
constexpr int kChartWidth = 400;
constexpr int kChartHeight = 260;

// Returns the Vega-Lite encoding that maps the data column `field` to `axis`.
Json MakeAxisEncoding(const char* field, const Axis& axis) {
  Json encoding = {{"field", field},
                   {"type", "quantitative"},
                   {"title", axis.title},
                   {"scale", {{"zero", false}, {"nice", false}, {"padding", 12}}}};
  switch (axis.scale) {
    case Axis::kLinear:
      break;
    case Axis::kLog:
      encoding["scale"] = {{"type", "log"}, {"nice", false}, {"padding", 12}};
      encoding["axis"] = {{"format", "~g"}, {"tickCount", 6}, {"grid", false}};
      break;
    case Axis::kUnit:
      encoding["scale"] = {{"domain", {0, 1}}};
      break;
    case Axis::kInteger:
      encoding["axis"] = {{"format", "d"}, {"tickMinStep", 1}};
      break;
    case Axis::kCount:
      encoding["scale"] = {{"zero", true}};
      encoding["axis"] = {{"format", "~s"}, {"tickCount", 6}};
      break;
    case Axis::kCategorical:
      return {{"field", field},
              {"type", "nominal"},
              {"title", nullptr},
              {"sort", nullptr},
              {"axis", {{"labelLimit", 480}}}};
  }
  return encoding;
}

}  // namespace

Json MakeBaseChart(const std::string& title, const Json& data_rows) {
  Json chart = Json::parse(R"({
    "config": {"font": "sans-serif", "view": {"stroke": null}, "title": {"anchor": "start", "frame": "bounds", "limit": 640},
               "axis": {"gridColor": "#eee", "titleFontWeight": "normal", "labelFontSize": 11, "titleFontSize": 12,
                        "labelFlush": false, "labelSeparation": 8},
               "legend": {"orient": "bottom", "direction": "vertical", "labelLimit": 600, "labelFontSize": 11, "symbolOpacity": 1}}})");
  chart["title"] = title;
  chart["data"]["values"] = data_rows;
  return chart;
}

bool Chart::AddMark(const char* mark, const std::string& series, const Json& x, const Json& y) {
  if ((x_axis_.scale == Axis::kLog && x <= 0) || (y_axis_.scale == Axis::kLog && y <= 0)) return false;
  data_rows_.push_back({{"mark", mark}, {"series", series}, {"x", x}, {"y", y}});
  return true;
}

void Chart::AddVerticalBar(const std::string& series, double x, double bottom, double top) {
  if (bottom < top && AddMark("whisker", series, x, bottom)) data_rows_.back()["high"] = top;
}

void Chart::AddEstimate(const std::string& series, const Json& position, const Estimate& estimate) {
  const auto add_mark = [&](const char* mark, double value) {
    return is_horizontal() ? AddMark(mark, series, value, position) : AddMark(mark, series, position, value);
  };
  add_mark("point", estimate.value);
  if (const auto [low, high] = estimate.interval; low < high && add_mark("whisker", low))
    data_rows_.back()["high"] = high;
}

Json Chart::ToVegaLite() const {
  static const Json kMarkStyles = Json::parse(R"({
    "line": {"type": "line", "strokeWidth": 1.6},
    "dashes": {"type": "line", "strokeWidth": 1.6, "strokeDash": [5, 3]},
    "steps": {"type": "line", "strokeWidth": 1.6, "interpolate": "step-after"},
    "whisker": {"type": "rule", "strokeWidth": 1.6},
    "dot": {"type": "circle", "size": 22, "opacity": 0.7},
    "ring": {"type": "point", "size": 220, "strokeWidth": 2, "opacity": 1},
    "point": {"type": "circle", "size": 45, "opacity": 1}})");
  static const Json kChanceLayer = Json::parse(
      R"({"data": {"values": [{"x": 0.5, "y": 0.5}]}, "mark": {"type": "rule", "color": "#999"}})");
  static const Json kDiagonalLayer = Json::parse(
      R"({"data": {"values": [{"x": 0, "y": 0}, {"x": 1, "y": 1}]}, "mark": {"type": "line", "color": "#bbb", "strokeWidth": 1}})");

  std::set<std::string> used_marks;
  Json series = Json::array();
  for (const Json& row : data_rows_) {
    used_marks.insert(row["mark"].get<std::string>());
    if (std::find(series.begin(), series.end(), row["series"]) == series.end())
      series.push_back(row["series"]);
  }
  const Json axes = {{"x", MakeAxisEncoding("x", x_axis_)}, {"y", MakeAxisEncoding("y", y_axis_)}};
  Json color_encoding = {
      {"field", "series"}, {"type", "nominal"}, {"title", nullptr}, {"scale", {{"domain", series}}}};
  if (series.size() == 1 && series[0].get<std::string>().empty()) color_encoding["legend"] = nullptr;
  color_encoding["scale"]["scheme"] = series.size() > 10 ? "category20" : "category10";

  Json chart = MakeBaseChart(title_, data_rows_);
  chart["width"] = kChartWidth;
  chart["height"] = is_horizontal() ? Json{{"step", 20}} : Json(kChartHeight);
  Json& layers = chart["layer"];
  const char* estimate_axis = is_horizontal() ? "x" : "y";
  if (shows_chance_level_) layers.emplace_back(kChanceLayer)["encoding"][estimate_axis] = axes[estimate_axis];
  if (shows_diagonal_) layers.emplace_back(kDiagonalLayer)["encoding"] = axes;
  for (const auto& [name, mark] : kMarkStyles.items()) {
    if (!used_marks.contains(name)) continue;
    Json& layer = layers.emplace_back(Json{{"mark", mark}, {"encoding", axes}});
    layer["transform"][0]["filter"] = {{"field", "mark"}, {"equal", name}};
    layer["encoding"]["color"] = color_encoding;
    if (name == "whisker") layer["encoding"][is_horizontal() ? "x2" : "y2"]["field"] = "high";
  }
  return chart;
}

Json MakeConfusionMatrix(const std::string& title, const v1::TestMetrics& test,
                         const std::string& negative_class, const std::string& positive_class) {
  const auto make_cell = [](const std::string& actual_class, const std::string& predicted_class,
                            double rate) {
    return Json{{"truth", actual_class}, {"answer", predicted_class}, {"rate", rate}};
  };
  Json chart = MakeBaseChart(title, {make_cell(negative_class, negative_class, test.tnr()),
                                     make_cell(negative_class, positive_class, test.fpr()),
                                     make_cell(positive_class, negative_class, test.fnr()),
                                     make_cell(positive_class, positive_class, test.tpr())});
  chart.update(Json::parse(R"({
    "width": 240, "height": 200,
    "encoding": {"x": {"field": "answer", "title": "The network's answer", "sort": null, "axis": {"labelAngle": 0}},
                 "y": {"field": "truth", "title": "The truth", "sort": null}},
    "layer": [
      {"mark": "rect",
       "encoding": {"color": {"field": "rate", "type": "quantitative", "legend": null, "scale": {"domain": [0, 1], "scheme": "blues"}}}},
      {"mark": {"type": "text", "fontSize": 15},
       "encoding": {"text": {"field": "rate", "type": "quantitative", "format": ".2%"},
                    "color": {"condition": {"test": "datum.rate > 0.6", "value": "white"}, "value": "black"}}}]})"));
  return chart;
}

}  // namespace discern
