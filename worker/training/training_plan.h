#pragma once

#include <cstdint>

#include "discern/v1/checkpoint.pb.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// The items of one step: the positions [begin, end) within an epoch.
struct BatchRange {
  uint64_t epoch;
  uint64_t begin;
  uint64_t end;
};

// Decides each step's samples and learning rate, when to validate, and when to stop.
//
// Only Advance depends on elapsed time. It stores its decisions as step numbers, so that RecordInSpec can
// produce a spec that reproduces the run without a time budget.
class TrainingPlan {
 public:
  // `spec` must be resolved.
  explicit TrainingPlan(const v1::Spec& spec);

  // The batch and the learning rate of the next step.
  BatchRange GetNextBatch() const;
  double GetLearningRate() const;

  // Whether the next Advance will plan a segment of the schedule from the measured speed. The caller must
  // then wait for the step to complete before it reads the clock.
  bool NextStepEndsSegment() const;

  // Records a step that ended `seconds` after the start of the run. `validation_seconds` is the duration of
  // one validation, which a time budget reserves for the last one.
  void Advance(double seconds, double validation_seconds);

  // Ends the plan early, after a validation.
  void Stop() { state_.set_finished(true); }

  uint64_t steps_done() const { return state_.step(); }
  uint64_t samples_done() const { return state_.samples(); }
  bool validation_due() const {
    return !state_.validation_steps().empty() && *state_.validation_steps().rbegin() == state_.step();
  }
  bool finished() const { return state_.finished(); }
  // Returns the fraction of training that is complete after `seconds`, from 0 to 1.
  double ComputeProgress(double seconds) const;

  // Returns the length of the prefix of the training stream that the plan uses, in items. The spec must have
  // no time budget, as a recorded one does not.
  uint64_t CountDistinctSamples() const;

  // The complete mutable state. A plan of the same spec that restores it continues identically.
  const v1::PlanState& state() const { return state_; }
  void Restore(const v1::PlanState& state) { state_ = state; }

  // Rewrites the training and evaluation of `spec` so that it reproduces the steps taken so far.
  void RecordInSpec(v1::Spec& spec) const;

 private:
  // Appends a point to the piecewise linear schedule, unless it already reaches `step`.
  void AddSchedulePoint(uint64_t step, double scale);
  // Extends a decay schedule to the end of the next time segment, at the speed of the previous segment.
  void PlanNextSegment(double seconds, double budget_seconds);
  BatchRange GetBatchAtStep(uint64_t step) const;
  bool ShouldValidate(double seconds) const;

  const v1::Training training_;
  const v1::Evaluation evaluation_;
  const bool has_time_budget_;
  // Under a time budget, `steps_per_epoch_` and `planned_steps_` are unlimited.
  uint64_t steps_per_epoch_ = UINT64_MAX;
  uint64_t planned_steps_ = UINT64_MAX;
  // `planned_steps_`, or training.max_steps if that is lower.
  uint64_t last_step_ = UINT64_MAX;
  v1::PlanState state_;
};

}  // namespace discern
