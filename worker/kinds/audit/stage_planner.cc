#include "worker/kinds/audit/stage_planner.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/kinds/differential/stages.h"
#include "worker/evaluation/classification.h"
#include "worker/kinds/audit/difference_search.h"

namespace discern {
namespace {

// The fraction of the total budget for the screening stages of all candidates.
constexpr double kScreeningFraction = 0.2;
// The fraction of the remaining budget for the first and the second long attempt at a round count. A third of
// each is spent on pretraining with one round fewer.
constexpr std::array kLongAttemptFractions = {1.0 / 6, 0.85};
// The long attempts leave about a tenth of the budget. If more than this fraction remains, training was
// faster than estimated, and the last attempt is repeated.
constexpr double kMaxUnusedFraction = 0.2;
// The samples per second that are assumed until the first stage has measured the speed.
constexpr double kInitialTrainingRate = 50'000;
// A GPU's step takes about this long however small its batch, so a short stage would have been faster with
// full batches. The estimate assumes no more than kMaxGpuSpeedup from that.
constexpr double kGpuStepSeconds = 3e-4;
constexpr double kMaxGpuSpeedup = 4;
// Enough samples for a round count at which one output bit already distinguishes the cipher.
constexpr double kEasyRoundSamples = 60'000;
// One-sided z threshold for p = 0.001.
constexpr double kLearnedZThreshold = 3.1;
// Of two candidates that learned equally many rounds, the later must be better by this many standard errors.
constexpr double kLeadZThreshold = 2;

// Returns the validation accuracy minus `z_score` standard errors.
double ComputeAccuracyLowerBound(const v1::StageResult& stage_result, double z_score) {
  return stage_result.validation().accuracy() - z_score * 0.5 / std::sqrt(stage_result.validation_samples());
}

// The completed stages of one candidate difference.
class CandidateHistory {
 public:
  // `differences` is a stage or a candidate. `state` must outlive this object.
  CandidateHistory(const v1::StagedTrainingState& state, const auto& differences) : state_(&state) {
    stage_template_.set_difference(differences.difference());
    stage_template_.set_key_difference(differences.key_difference());
    const auto& candidates = state.findings().candidates();
    for (const auto& candidate : candidates) {
      if (HaveSameDifferences(candidate, stage_template_))
        has_low_score_ = candidate.score() < kMinCandidateScoreFraction * candidates[0].score();
    }
    for (int stage_number = 1; stage_number <= state.stage_results_size(); ++stage_number) {
      const v1::StageResult& result = GetResult(stage_number);
      if (!HaveSameDifferences(result.stage(), stage_template_)) continue;
      stage_numbers_by_rounds_[result.stage().rounds()].push_back(stage_number);
      if (ComputeAccuracyLowerBound(result, kLearnedZThreshold) > 0.5)
        max_learned_rounds_ = std::max(max_learned_rounds_, result.stage().rounds());
    }
  }

  const std::map<uint32_t, std::vector<int>>& stage_numbers_by_rounds() const {
    return stage_numbers_by_rounds_;
  }
  // The highest round count whose validation accuracy was significantly above 0.5, or 0.
  uint32_t max_learned_rounds() const { return max_learned_rounds_; }

  size_t CountStages(uint32_t rounds) const {
    return stage_numbers_by_rounds_.contains(rounds) ? stage_numbers_by_rounds_.at(rounds).size() : 0;
  }

  // Returns the number of the latest stage with `rounds` rounds, which has had the most training, unless an
  // earlier one is significantly better. Returns 0 if there is none.
  int FindBestStage(uint32_t rounds) const {
    if (CountStages(rounds) == 0) return 0;
    int best_number = stage_numbers_by_rounds_.at(rounds).back();
    for (const int stage_number : stage_numbers_by_rounds_.at(rounds)) {
      if (ComputeAccuracyLowerBound(GetResult(stage_number), kLearnedZThreshold) >
          GetResult(best_number).validation().accuracy())
        best_number = stage_number;
    }
    return best_number;
  }

  // `other` must rank higher in the difference search, and so wins a tie. If this candidate has a low search
  // score, it is better only if it learned more rounds.
  bool IsBetterThan(const CandidateHistory& other) const {
    const uint32_t rounds = max_learned_rounds_;
    if (rounds != other.max_learned_rounds_ || rounds == 0 || has_low_score_)
      return rounds > other.max_learned_rounds_;
    return ComputeAccuracyLowerBound(GetResult(FindBestStage(rounds)), kLeadZThreshold) >
           other.GetResult(other.FindBestStage(rounds)).validation().accuracy();
  }

  // Returns a stage of this candidate that starts from the weights of stage `parent_number`. `sample_count`
  // is rounded down to a positive multiple of 1,000.
  v1::Stage MakeStage(uint32_t rounds, double sample_count, int parent_number) const {
    v1::Stage stage = stage_template_;
    stage.set_rounds(rounds);
    stage.set_samples(static_cast<uint64_t>(std::max(sample_count / 1000, 1.0)) * 1000);
    stage.set_after(parent_number);
    return stage;
  }

 private:
  const v1::StageResult& GetResult(int stage_number) const { return state_->stage_results(stage_number - 1); }

  const v1::StagedTrainingState* state_;
  // Has only the candidate's differences.
  v1::Stage stage_template_;
  std::map<uint32_t, std::vector<int>> stage_numbers_by_rounds_;
  uint32_t max_learned_rounds_ = 0;
  // Whether its search score is below kMinCandidateScoreFraction of the best.
  bool has_low_score_ = false;
};

// Returns the history of each difference that has a completed stage, with the leader first. There must be
// one.
std::vector<CandidateHistory> ListHistoriesLeaderFirst(const v1::StagedTrainingState& state) {
  std::vector<CandidateHistory> histories;
  size_t leader_index = 0;
  const auto& results = state.stage_results();
  for (auto result = results.begin(); result != results.end(); ++result) {
    const bool is_listed = std::any_of(results.begin(), result, [&](const v1::StageResult& earlier) {
      return HaveSameDifferences(earlier.stage(), result->stage());
    });
    if (is_listed) continue;
    histories.emplace_back(state, result->stage());
    if (histories.back().IsBetterThan(histories[leader_index])) leader_index = histories.size() - 1;
  }
  std::swap(histories[0], histories[leader_index]);
  return histories;
}

// Returns a short stage for the first candidate that has no stage yet, or none at the round count after its
// highest learned one. Returns nullopt if there is no such candidate.
std::optional<v1::Stage> PlanScreeningStage(const v1::StagedTrainingState& state, uint32_t max_rounds,
                                            SampleBudget budget) {
  const auto& candidates = state.findings().candidates();
  for (const auto& candidate : candidates) {
    const CandidateHistory history(state, candidate);
    // Screening is expected to run from the easy round to two rounds past the last biased one.
    const double expected_stage_count =
        std::max(candidate.biased_round(), candidate.easy_round()) - candidate.easy_round() + 3;
    const double sample_count = std::min(
        std::max<double>(kScreeningFraction * budget.total / candidates.size() / expected_stage_count,
                         kMinAuditStageSamples),
        budget.remaining / 2);
    if (history.stage_numbers_by_rounds().empty())
      return history.MakeStage(candidate.easy_round(), sample_count, 0);
    const uint32_t learned_rounds = history.max_learned_rounds();
    if (learned_rounds < max_rounds && history.CountStages(learned_rounds + 1) == 0)
      return history.MakeStage(learned_rounds + 1, sample_count, history.FindBestStage(learned_rounds));
  }
  return std::nullopt;
}

// Returns the next stage of a long attempt at the first round count that `leader` has not learned, which
// screening must have tried. Returns nullopt if the attempts are exhausted.
std::optional<v1::Stage> PlanLongAttemptStage(const CandidateHistory& leader, SampleBudget budget) {
  const uint32_t learned_rounds = leader.max_learned_rounds();
  // This includes the screening stage.
  const size_t attempt_count = leader.CountStages(learned_rounds + 1);
  const auto& stage_numbers = leader.stage_numbers_by_rounds();
  const bool is_pretrained = learned_rounds > 0 && stage_numbers.at(learned_rounds).back() >
                                                       stage_numbers.at(learned_rounds + 1).back();
  if (attempt_count > kLongAttemptFractions.size() && !is_pretrained &&
      budget.remaining <= kMaxUnusedFraction * budget.total)
    return std::nullopt;
  const double fraction = kLongAttemptFractions.at(std::min(attempt_count, kLongAttemptFractions.size()) - 1);
  if (learned_rounds == 0) return leader.MakeStage(1, fraction * budget.remaining, 0);
  const int parent_number = leader.FindBestStage(learned_rounds);
  if (!is_pretrained) return leader.MakeStage(learned_rounds, fraction * budget.remaining / 3, parent_number);
  // The other two thirds of the attempt, as a fraction of the budget that remains after the pretraining.
  return leader.MakeStage(learned_rounds + 1, 2 * fraction / (3 - fraction) * budget.remaining,
                          parent_number);
}

}  // namespace

double EstimateTrainingRate(const v1::StagedTrainingState& state, uint32_t batch_size, bool is_gpu) {
  // Each stage is weighted by its duration, since long stages are faster, and are the ones that must end on
  // time.
  double weighted_samples = 0;
  double weighted_seconds = 0;
  for (const v1::StageResult& result : state.stage_results()) {
    const double extra_steps = ComputeRatio(result.samples(), GetStageBatchSize(result.stage(), batch_size)) -
                               ComputeRatio(result.samples(), batch_size);
    const double overhead_seconds = is_gpu ? extra_steps * kGpuStepSeconds : 0;
    weighted_samples += static_cast<double>(result.samples()) * result.seconds();
    weighted_seconds +=
        std::max(result.seconds() - overhead_seconds, result.seconds() / kMaxGpuSpeedup) * result.seconds();
  }
  return weighted_seconds > 0 ? weighted_samples / weighted_seconds : kInitialTrainingRate;
}

std::optional<v1::Stage> PlanNextStage(const v1::StagedTrainingState& state, uint32_t max_rounds,
                                       SampleBudget budget) {
  if (!state.stage_results().empty() &&
      (budget.remaining < kMinAuditStageSamples || state.stage_results_size() == kMaxStages))
    return std::nullopt;
  if (std::optional<v1::Stage> stage = PlanScreeningStage(state, max_rounds, budget)) return stage;

  const CandidateHistory leader = ListHistoriesLeaderFirst(state)[0];
  // The round counts below the easy round come after screening, so that it does not start from their weights.
  if (const uint32_t min_rounds = leader.stage_numbers_by_rounds().begin()->first;
      min_rounds > 1 && state.stage_results_size() < kMaxStages / 2) {
    return leader.MakeStage(min_rounds - 1, std::min(kEasyRoundSamples, budget.remaining / 10 / min_rounds),
                            leader.FindBestStage(min_rounds));
  }
  if (leader.max_learned_rounds() >= max_rounds) return std::nullopt;
  return PlanLongAttemptStage(leader, budget);
}

std::vector<int> SelectStagesToTest(const v1::StagedTrainingState& state) {
  const std::vector<CandidateHistory> histories = ListHistoriesLeaderFirst(state);
  const CandidateHistory& leader = histories[0];
  std::vector<int> stage_numbers;
  for (const auto& [rounds, numbers] : leader.stage_numbers_by_rounds())
    stage_numbers.push_back(leader.FindBestStage(rounds));
  for (const CandidateHistory& other : std::span(histories).subspan(1)) {
    if (other.max_learned_rounds() > 0)
      stage_numbers.push_back(other.FindBestStage(other.max_learned_rounds()));
  }
  return stage_numbers;
}

}  // namespace discern
