#include "worker/evaluation/one_shot.h"

#include <cmath>

#include "common/stats/inference.h"

namespace discern {
namespace {

// The anchor, the similar candidate and the dissimilar candidate.
constexpr size_t kSamplesPerOneShotTask = 3;

struct OneShotInference {
  Interval interval;
  double p_value;
};

// Returns the confidence interval and p-value of the accuracy in `counts`, as if it had been measured on
// `independent_task_count` tasks. The accuracy is a mean over rounds of that many independent tasks. However
// the rounds depend on each other, their mean varies no more than one round does (Hoeffding, 1963, section
// 5).
OneShotInference InferOneShotAccuracy(const OneShotCounts& counts, uint64_t independent_task_count) {
  // The scaled number of wins is rounded down and up, so that the results are conservative.
  const uint64_t half_points = (2 * counts.wins + counts.ties) * independent_task_count;
  const uint64_t floor_wins = half_points / (2 * counts.total());
  const uint64_t ceil_wins = floor_wins + (half_points % (2 * counts.total()) != 0 ? 1 : 0);
  return {{ComputeClopperPearsonInterval(floor_wins, independent_task_count).low,
           ComputeClopperPearsonInterval(ceil_wins, independent_task_count).high},
          ComputeBinomialPValue(floor_wins, independent_task_count, 0.5)};
}

// Sets `result.test` and the test tasks' fields of `result.one_shot`.
void MeasureAllTasks(std::span<const float> scores, uint64_t independent_task_count, v1::Result& result) {
  OneShotCounts counts;
  for (size_t task = 0; task < scores.size() / 2; ++task) counts.Add(scores[2 * task], scores[2 * task + 1]);
  std::vector<uint8_t> is_similar(scores.size());
  for (size_t i = 0; i < is_similar.size(); i += 2) is_similar[i] = 1;

  // The confusion matrix and the ROC curve describe pairs. The fields that are set below describe tasks.
  v1::TestMetrics& test = *result.mutable_test() = MeasureClassifier(scores, is_similar);
  const OneShotInference inference = InferOneShotAccuracy(counts, independent_task_count);
  test.set_samples(counts.total());
  test.set_accuracy(counts.accuracy());
  test.set_accuracy_low(inference.interval.low);
  test.set_accuracy_high(inference.interval.high);
  test.set_p_value(inference.p_value);
  test.clear_mse();
  test.set_tie_rate(ComputeRatio(counts.ties, counts.total()));
  test.set_collapsed(test.tie_rate() >= kCollapsedFraction);
  result.mutable_one_shot()->set_ties_as_wins_accuracy(
      ComputeRatio(counts.wins + counts.ties, counts.total()));
  result.mutable_one_shot()->set_independent_tasks(independent_task_count);
}

// Sets the fields of `overlap`. A task is unseen if none of its samples occurred in training or earlier in
// the test.
void MeasureTaskOverlap(std::span<const float> scores, const OverlapAnalysis& analysis,
                        uint64_t independent_task_count, v1::Overlap& overlap) {
  const size_t task_count = scores.size() / 2;
  OneShotCounts unseen;
  OneShotCounts lookup;
  uint64_t seen_sample_count = 0;
  for (size_t task = 0; task < task_count; ++task) {
    bool is_unseen = true;
    // The majority label of each sample in training: 1 for class 1, -1 for class 0, and 0 if there is none.
    std::array<float, kSamplesPerOneShotTask> known_class = {};
    for (size_t member = 0; member < kSamplesPerOneShotTask; ++member) {
      const auto position = static_cast<uint32_t>(kSamplesPerOneShotTask * task + member);
      seen_sample_count += analysis.IsSeen(position) ? 1 : 0;
      is_unseen = is_unseen && analysis.IsFirstUnseen(position);
      known_class[member] = static_cast<float>(std::clamp<int64_t>(analysis.GetVotes(position), -1, 1));
    }
    if (is_unseen) unseen.Add(scores[2 * task], scores[2 * task + 1]);
    lookup.Add(known_class[0] * known_class[1], known_class[0] * known_class[2]);
  }

  overlap.set_seen_fraction(ComputeRatio(seen_sample_count, kSamplesPerOneShotTask * task_count));
  overlap.set_unseen_samples(unseen.total());
  overlap.set_unseen_accuracy(unseen.accuracy());
  const Interval interval =
      unseen.total() > 0 ? InferOneShotAccuracy(unseen, unseen.total()).interval : Interval{0, 1};
  overlap.set_unseen_accuracy_low(interval.low);
  overlap.set_unseen_accuracy_high(interval.high);
  overlap.set_unseen_baseline(0.5);
  // The sign test: if both classes have the same distribution, a task's two candidates are exchangeable.
  overlap.set_unseen_p_value(ComputeBinomialPValue(unseen.wins, unseen.wins + unseen.losses, 0.5));
  overlap.set_lookup_accuracy(lookup.accuracy());
  overlap.set_lookup_p_value(InferOneShotAccuracy(lookup, independent_task_count).p_value);
}

}  // namespace

void MeasureOneShot(std::span<const float> scores, const OverlapAnalysis& analysis,
                    uint64_t independent_task_count, v1::Result& result) {
  MeasureAllTasks(scores, independent_task_count, result);
  MeasureTaskOverlap(scores, analysis, independent_task_count, *result.mutable_overlap());
}

v1::OneShot::Game MeasureGame(uint64_t win_count, uint64_t game_count) {
  const Interval interval = ComputeClopperPearsonInterval(win_count, game_count);
  v1::OneShot::Game game;
  game.set_games(game_count);
  game.set_advantage(ComputeRatio(win_count, game_count) - 0.5);
  game.set_advantage_low(interval.low - 0.5);
  game.set_advantage_high(interval.high - 0.5);
  game.set_p_value(ComputeBinomialPValue(win_count, game_count, 0.5));
  return game;
}

}  // namespace discern
