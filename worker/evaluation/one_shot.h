// The metrics of one-shot tasks. A task has an anchor and two candidates, of which one has the anchor's
// class.
#pragma once

#include <span>

#include "discern/v1/result.pb.h"
#include "worker/evaluation/classification.h"
#include "worker/evaluation/overlap.h"

namespace discern {

// The number of tasks in which the similar pair scored above, equal to and below the dissimilar pair.
struct OneShotCounts {
  void Add(float similar_score, float dissimilar_score) {
    if (similar_score > dissimilar_score) {
      ++wins;
    } else if (similar_score < dissimilar_score) {
      ++losses;
    } else {
      ++ties;
    }
  }
  uint64_t total() const { return wins + ties + losses; }
  // A tie counts as half a win.
  double accuracy() const { return ComputeRatio(2 * wins + ties, 2 * total()); }

  uint64_t wins = 0;
  uint64_t ties = 0;
  uint64_t losses = 0;
};

// Sets `result.test`, `result.overlap`, and the fields of `result.one_shot` that describe the test tasks.
// `scores[2i]` and `scores[2i + 1]` are those of the similar and the dissimilar pair of task i; a positive
// score predicts "similar". In `analysis`, that task's samples are at positions 3i to 3i + 2. Tasks may share
// samples, so the intervals and p-values use `independent_task_count` as the sample size.
void MeasureOneShot(std::span<const float> scores, const OverlapAnalysis& analysis,
                    uint64_t independent_task_count, v1::Result& result);

// Returns the advantage, `win_count` / `game_count` - 1/2, with its confidence interval and one-sided
// p-value.
v1::OneShot::Game MeasureGame(uint64_t win_count, uint64_t game_count);

}  // namespace discern
