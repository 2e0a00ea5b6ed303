// Decides which stages an audit trains, and which of them it tests. It uses only validation results, so the
// test samples do not influence it.
#pragma once

#include <optional>
#include <vector>

#include "discern/v1/checkpoint.pb.h"

namespace discern {

// An audit's training budget, in samples.
struct SampleBudget {
  double total;
  double remaining;
};

// Returns the expected samples per second of the next stages. `batch_size` is the audit's
// training.batch_size.
double EstimateTrainingRate(const v1::StagedTrainingState& state, uint32_t batch_size, bool is_gpu);

// Returns the next stage, which has at most `max_rounds` rounds, or nullopt if training is complete.
// `state.findings` must have a candidate. A round count is learned if its validation accuracy is
// significantly above 0.5. The plan has three phases:
// 1. Screening: each candidate gets short stages, with one more round each, until a round count is not
// learned.
// 2. The leader, which is the candidate that learned the most rounds, gets short stages on the round counts
//    below its first.
// 3. The leader gets increasingly long attempts at its first unlearned round count, until most of the budget
//    is spent. Each follows more training on one round fewer. After a success, screening continues.
std::optional<v1::Stage> PlanNextStage(const v1::StagedTrainingState& state, uint32_t max_rounds,
                                       SampleBudget budget);

// Returns the numbers, from 1, of the stages to test: the leader's best stage for each round count, and then
// each other candidate's best stage at its highest learned round count. `state` must have a completed stage.
std::vector<int> SelectStagesToTest(const v1::StagedTrainingState& state);

}  // namespace discern
