#include "common/planning/repeats.h"

#include <algorithm>
#include <cmath>

#include "common/planning/grid.h"
#include "common/schema/yaml_reader.h"
#include "common/stats/inference.h"

namespace discern {

std::vector<v1::Trial> ListGridTrials(const v1::Spec& spec, std::span<const v1::Trial> trials) {
  if (!spec.sweep().has_search()) return {trials.begin(), trials.end()};
  // Of a search's trials, the last one with the highest priority represents it.
  const auto get_priority = [](const v1::Trial* trial) {
    const v1::SearchPoint::Outcome outcome = trial->point().outcome();
    const bool is_pending =
        outcome == v1::SearchPoint::OUTCOME_UNSPECIFIED && trial->state() != v1::STATE_FAILED;
    return std::tuple(outcome == v1::SearchPoint::OUTCOME_WINNER, trial->state() == v1::STATE_RUNNING,
                      is_pending, trial->state() == v1::STATE_FAILED);
  };
  std::map<uint32_t, const v1::Trial*> by_search;
  for (const v1::Trial& trial : trials) {
    const v1::Trial*& representative = by_search[trial.point().search()];
    if (representative == nullptr || get_priority(&trial) >= get_priority(representative))
      representative = &trial;
  }
  std::vector<std::string> searched_paths;
  for (const auto& [path, parameter] : spec.sweep().search().space()) {
    if (const absl::StatusOr<FieldChain> fields = FindFields(path); fields.ok())
      searched_paths.push_back(FormatFieldPath(*fields));
  }
  std::vector<v1::Trial> grid_trials;
  for (const auto& [search, trial] : by_search) {
    v1::Trial& grid_trial = grid_trials.emplace_back(*trial);
    for (const std::string& path : searched_paths)
      grid_trial.mutable_parameters()->mutable_fields()->erase(path);
  }
  return grid_trials;
}

std::vector<std::span<const v1::Trial>> GroupRepeats(const v1::Spec& spec,
                                                     std::span<const v1::Trial> grid_trials) {
  const size_t repeats = std::max(spec.sweep().repeats(), 1U);
  std::vector<std::span<const v1::Trial>> groups;
  for (size_t first = 0; first < grid_trials.size(); first += repeats)
    groups.push_back(grid_trials.subspan(first, std::min(repeats, grid_trials.size() - first)));
  return groups;
}

Estimate GetTestEstimate(const v1::Result& result) {
  const v1::TestMetrics& test = result.test();
  if (result.has_fit()) return {test.mse(), {result.fit().mse_low(), result.fit().mse_high()}};
  return {test.accuracy(), {test.accuracy_low(), test.accuracy_high()}};
}

std::optional<Estimate> GetTestEstimate(std::span<const v1::Trial> repeats) {
  const v1::Repeats summary = SummarizeRepeats(repeats);
  if (summary.trials().empty()) return std::nullopt;
  if (summary.has_deviation()) return Estimate{summary.mean(), {summary.low(), summary.high()}};
  return GetTestEstimate(std::ranges::find(repeats, summary.trials(0), &v1::Trial::number)->result());
}

v1::Repeats SummarizeRepeats(std::span<const v1::Trial> repeats) {
  v1::Repeats summary;
  *summary.mutable_parameters() = repeats.front().parameters();
  summary.mutable_parameters()->mutable_fields()->erase(kRepeatParameter);
  RunningStats mean;
  // The sums of the squared distances from each trial's estimate to the bounds of its interval.
  Interval squared_half_widths = {0, 0};
  // Accuracies are comparable only at the same round count, so only the audits that reached the highest round
  // are included. For other kinds, `highest_round` is 0.
  uint32_t highest_round = 0;
  for (const v1::Trial& trial : repeats)
    highest_round = std::max(highest_round, trial.result().highest_round());
  for (const v1::Trial& trial : repeats) {
    const v1::Result& result = trial.result();
    if (!result.has_test() || result.highest_round() < highest_round) continue;
    summary.add_trials(trial.number());
    const Estimate trial_estimate = GetTestEstimate(result);
    mean.Add(trial_estimate.value);
    squared_half_widths.low += std::pow(trial_estimate.value - trial_estimate.interval.low, 2);
    squared_half_widths.high += std::pow(trial_estimate.value - trial_estimate.interval.high, 2);
  }
  summary.set_mean(mean.value());
  if (mean.count() < 2) return summary;
  summary.set_deviation(mean.ComputeStandardDeviation());
  // With few repeats, the t interval can be too narrow by chance. So it is widened to at least the interval
  // that the sampling errors of the trials' tests imply.
  const auto count = static_cast<double>(mean.count());
  summary.set_low(std::max(
      std::min(mean.ComputeLowerBound(), mean.value() - std::sqrt(squared_half_widths.low) / count), 0.0));
  summary.set_high(std::min(
      std::max(mean.ComputeUpperBound(), mean.value() + std::sqrt(squared_half_widths.high) / count), 1.0));
  return summary;
}

}  // namespace discern
