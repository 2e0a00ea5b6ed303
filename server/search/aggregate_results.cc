#include "server/search/aggregate_results.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/kinds/kind.h"
#include "common/planning/repeats.h"
#include "common/planning/trials.h"
#include "common/planning/verdict.h"
#include "common/schema/names.h"

namespace discern {
namespace {

// Returns the result of an experiment with several grid trials. `results` are those of the trials that
// succeeded. Its verdict is the strongest among them.
v1::Result SummarizeSweep(const v1::Spec& spec, const std::vector<v1::Result*>& results,
                          std::span<const v1::Trial> grid_trials) {
  const size_t trial_count = grid_trials.size();
  v1::Result summary;
  std::vector<std::string> counts;
  for (const v1::Verdict verdict :
       {v1::VERDICT_DISTINGUISHED, v1::VERDICT_MEMORIZED, v1::VERDICT_NOT_DISTINGUISHED}) {
    const auto count = std::ranges::count(results, verdict, &v1::Result::verdict);
    if (count == 0) continue;
    if (counts.empty()) summary.set_verdict(verdict);
    counts.push_back(absl::StrCat(count, " ", GetUpperCaseName(verdict)));
  }
  if (results.size() < trial_count)
    counts.push_back(absl::StrCat(trial_count - results.size(), " without a result"));
  // The kind is missing if a grid sets it for each trial.
  const Kind* kind = FindKind(spec);
  summary.set_summary(
      absl::StrCat("Of ", FormatCount(trial_count, spec.sweep().has_search() ? "search winner" : "trial"),
                   ", corrected together by ",
                   kind != nullptr && kind->correction == Correction::kBonferroni ? "Bonferroni's" : "Holm's",
                   " method: ", absl::StrJoin(counts, ", "), "."));
  size_t short_test_count = 0;
  uint32_t required_samples = 0;
  for (const v1::Result* result : results) {
    if (result->verdict() != v1::VERDICT_NOT_DISTINGUISHED || result->evidence().required_samples() == 0)
      continue;
    ++short_test_count;
    required_samples = std::max(required_samples, result->evidence().required_samples());
  }
  if (short_test_count > 0) {
    absl::StrAppend(summary.mutable_summary(), " In ", FormatCount(short_test_count, "trial"),
                    " the test is too short to show anything, and needs up to ",
                    FormatCount(required_samples, "unseen sample"), ".");
  }
  for (const std::string& caveat : ListCaveats(grid_trials))
    absl::StrAppend(summary.mutable_summary(), " ", caveat);
  if (spec.sweep().repeats() < 2) return summary;
  for (const std::span<const v1::Trial> repeats : GroupRepeats(spec, grid_trials))
    *summary.add_repeats() = SummarizeRepeats(repeats);
  return summary;
}

// Returns a text such as "20 points (1 infeasible, 3 pruned)". Cancelled trials are not counted.
std::string FormatPointCounts(std::span<const v1::Trial> trials) {
  std::map<std::string, size_t> counts;
  size_t tried = 0;
  for (const v1::Trial& trial : trials) {
    if (trial.state() == v1::STATE_CANCELLED) continue;
    ++tried;
    if (trial.point().outcome() == v1::SearchPoint::OUTCOME_PRUNED) ++counts["pruned"];
    if (trial.state() == v1::STATE_FAILED)
      ++counts[trial.point().outcome() == v1::SearchPoint::OUTCOME_INFEASIBLE ? "infeasible" : "failed"];
  }
  const std::string parts = absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " ", entry.first);
  });
  return FormatCount(tried, "point") + (parts.empty() ? "" : " (" + parts + ")");
}

// Appends to the summary of `result` how the winners were chosen. With a single search, also sets `winner`.
void AppendSearchSummary(std::span<const v1::Trial> trials, std::span<const v1::Trial> grid_trials,
                         v1::Result& result) {
  if (grid_trials.size() > 1) {
    absl::StrAppend(result.mutable_summary(), " Each was chosen on validation data, from ",
                    FormatPointCounts(trials), " in all.");
    return;
  }
  result.set_winner(grid_trials[0].number());
  absl::StrAppend(result.mutable_summary(), " This is trial ", result.winner(), ", the best of ",
                  FormatPointCounts(trials), " on validation data and the only one tested: ",
                  DescribeParameters(trials[result.winner() - 1].parameters()), ".");
}

// Returns the experiment's error message. `first` is the first of `grid_trials` that failed.
std::string DescribeFailure(std::span<const v1::Trial> grid_trials, const v1::Trial& first) {
  if (first.has_point() && first.point().outcome() != v1::SearchPoint::OUTCOME_WINNER)
    return absl::StrCat("no point of search ", first.point().search(), " could be trained. Trial ",
                        first.number(), ": ", first.error());
  if (grid_trials.size() == 1) return first.error();
  return absl::StrCat(
      FormatCount(std::ranges::count(grid_trials, v1::STATE_FAILED, &v1::Trial::state), "trial"),
      " failed. Trial ", first.number(), ": ", first.error());
}

}  // namespace

v1::Experiment AggregateResults(const v1::Spec& spec, std::span<const v1::Trial> trials,
                                std::span<v1::Trial> grid_trials) {
  std::vector<v1::Result*> results;
  for (v1::Trial& grid_trial : grid_trials) {
    if (grid_trial.state() == v1::STATE_SUCCEEDED) results.push_back(grid_trial.mutable_result());
  }
  AssignVerdicts(results, grid_trials.size());

  v1::Experiment experiment;
  experiment.set_state(v1::STATE_SUCCEEDED);
  if (!results.empty()) {
    *experiment.mutable_result() =
        grid_trials.size() == 1 ? *results[0] : SummarizeSweep(spec, results, grid_trials);
    if (spec.sweep().has_search()) AppendSearchSummary(trials, grid_trials, *experiment.mutable_result());
  }
  if (const auto failed = std::ranges::find(grid_trials, v1::STATE_FAILED, &v1::Trial::state);
      failed != grid_trials.end()) {
    experiment.set_state(v1::STATE_FAILED);
    experiment.set_error(DescribeFailure(grid_trials, *failed));
  }
  if (std::ranges::contains(grid_trials, v1::STATE_CANCELLED, &v1::Trial::state))
    experiment.set_state(v1::STATE_CANCELLED);
  return experiment;
}

}  // namespace discern
