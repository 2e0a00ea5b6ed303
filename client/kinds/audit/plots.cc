#include "client/kinds/audit/plots.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/schema/hex.h"

namespace discern {
namespace {

// Plots only the tests that have the differences of the first, which are those that reached the most rounds.
Chart MakeAuditRoundChart(const PlottedTrial& plotted) {
  const auto& rounds = plotted.trial.result().audit().rounds();
  Chart chart(FormatChartTitle("Accuracy by round", plotted.label), {"Rounds", Axis::kInteger},
              {"Test accuracy"});
  chart.ShowChanceLevel();
  for (const v1::AuditFindings::Round& round : rounds) {
    if (round.difference() != rounds[0].difference() || round.key_difference() != rounds[0].key_difference())
      continue;
    const v1::TestMetrics& test = round.test();
    chart.AddLinePoint("network", round.rounds(), test.accuracy());
    chart.AddEstimate("network", round.rounds(),
                      {test.accuracy(), {test.accuracy_low(), test.accuracy_high()}});
    chart.AddDashedPoint("bit bias", round.rounds(), round.baselines().bit_bias().accuracy());
    chart.AddDashedPoint("sampled table", round.rounds(), round.baselines().difference_table().accuracy());
  }
  return chart;
}

PlotSection MakeAuditRoundSection(std::span<const PlottedTrial> trials) {
  PlotSection section = {"Audit",
                         "The network and the classical distinguishers, on the difference that reached the "
                         "most rounds. Bars are 95% intervals, and the grey line is chance accuracy."};
  for (const PlottedTrial& plotted : trials) section.AddIfNotEmpty(MakeAuditRoundChart(plotted));
  return section;
}

// Returns a heat map of `thumbnail`, a square row-major matrix of biases from 0 to 255. Rows are groups of
// input bits and columns are groups of output bits, both from the most significant of `block_bits`.
Json MakeAvalancheMatrix(const std::string& title, const std::string& thumbnail, int block_bits) {
  const auto side_length = static_cast<int>(std::lround(std::sqrt(thumbnail.size())));
  const auto get_bit_position = [&](int index) { return block_bits - index * block_bits / side_length; };
  Json cells = Json::array();
  for (int i = 0; i < side_length * side_length; ++i) {
    cells.push_back({{"x", get_bit_position(i % side_length)},
                     {"x2", get_bit_position(i % side_length + 1)},
                     {"y", get_bit_position(i / side_length)},
                     {"y2", get_bit_position(i / side_length + 1)},
                     {"bias", static_cast<uint8_t>(thumbnail[i]) * 100 / 255}});
  }
  Json chart = MakeBaseChart(title, cells);
  chart.update(Json::parse(R"({
    "width": 150, "height": 150, "mark": "rect",
    "encoding": {"x": {"field": "x", "type": "quantitative", "title": "Output bit", "scale": {"reverse": true, "nice": false}},
                 "y": {"field": "y", "type": "quantitative", "title": "Input bit", "scale": {"nice": false}},
                 "x2": {"field": "x2"}, "y2": {"field": "y2"},
                 "color": {"field": "bias", "type": "quantitative", "legend": null, "scale": {"domain": [0, 100], "scheme": "blues"}}}})"));
  return chart;
}

PlotSection MakeAvalancheSection(std::span<const PlottedTrial> trials) {
  PlotSection section = {"Avalanche",
                         "The darker a cell, the further from one half is the probability that flipping its "
                         "input bit flips its output bit. Bits count from the right."};
  const auto first_audit = std::ranges::find_if(
      trials, [](const PlottedTrial& plotted) { return plotted.trial.result().has_audit(); });
  if (first_audit == trials.end()) return section;
  const v1::Result& result = first_audit->trial.result();
  if (trials.size() > 1) absl::StrAppend(&section.caption, " This is ", result.spec().audit().cipher(), ".");
  const int block_bits = 4 * static_cast<int>(CountHexDigits(result.difference()));
  for (const v1::AuditFindings::Avalanche& round : result.audit().avalanche()) {
    if (round.thumbnail().empty()) continue;
    section.charts.push_back(
        MakeAvalancheMatrix(FormatCount(round.rounds(), "round"), round.thumbnail(), block_bits));
  }
  return section;
}

}  // namespace

std::vector<PlotSection> MakeAuditSections(std::span<const PlottedTrial> trials) {
  return {MakeAuditRoundSection(trials), MakeAvalancheSection(trials)};
}

}  // namespace discern
