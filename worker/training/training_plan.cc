#include "worker/training/training_plan.h"

#include <algorithm>
#include <cmath>

#include "common/planning/resolve.h"

namespace discern {
namespace {

// A time budget is planned in this many segments, each at the speed of the one before, so the rate still
// reaches zero on time when the machine's load changes.
constexpr int kTimeSegmentCount = 20;

double DivideCounts(uint64_t numerator, uint64_t denominator) {
  return static_cast<double>(numerator) / static_cast<double>(denominator);
}

// Returns the learning rate's scale at `step`. It is constant before the first point and after the last.
double InterpolateSchedule(const v1::Schedule::Piecewise& curve, uint64_t step) {
  const auto& points = curve.points();
  const auto next = std::ranges::upper_bound(points, step, {}, &v1::Schedule::Piecewise::Point::step);
  if (next == points.begin()) return next->scale();
  const auto& previous = *std::prev(next);
  if (next == points.end()) return previous.scale();
  return std::lerp(previous.scale(), next->scale(),
                   DivideCounts(step - previous.step(), next->step() - previous.step()));
}

}  // namespace

TrainingPlan::TrainingPlan(const v1::Spec& spec)
    : training_(spec.training()), evaluation_(spec.evaluation()), has_time_budget_(HasTimeBudget(training_)) {
  if (!has_time_budget_) {
    steps_per_epoch_ = (training_.samples() + training_.batch_size() - 1) / training_.batch_size();
    planned_steps_ = steps_per_epoch_ * training_.epochs();
  }
  last_step_ = training_.has_max_steps() ? std::min(training_.max_steps(), planned_steps_) : planned_steps_;
  state_.set_finished(last_step_ == 0);

  const v1::Schedule& schedule = training_.schedule();
  if (schedule.has_piecewise()) {
    *state_.mutable_curve() = schedule.piecewise();
  } else if (schedule.has_decay()) {
    const uint64_t warmup = schedule.decay().warmup_steps();
    AddSchedulePoint(0, DivideCounts(1, warmup + 1));
    AddSchedulePoint(warmup, 1);
    if (!has_time_budget_) {
      AddSchedulePoint(std::llround(schedule.decay().hold() * static_cast<double>(planned_steps_)), 1);
      AddSchedulePoint(planned_steps_, 0);
    }
  } else {
    AddSchedulePoint(0, 1);
  }
}

void TrainingPlan::AddSchedulePoint(uint64_t step, double scale) {
  if (!state_.curve().points().empty() && step <= state_.curve().points().rbegin()->step()) return;
  v1::Schedule::Piecewise::Point& point = *state_.mutable_curve()->add_points();
  point.set_step(step);
  point.set_scale(scale);
}

BatchRange TrainingPlan::GetNextBatch() const {
  return has_time_budget_ ? BatchRange{0, state_.samples(), state_.samples() + training_.batch_size()}
                          : GetBatchAtStep(state_.step());
}

BatchRange TrainingPlan::GetBatchAtStep(uint64_t step) const {
  // Batch sizes differ by at most 1, since a short last batch would give batch norm noisy statistics.
  const uint64_t size = training_.samples() / steps_per_epoch_;
  const uint64_t larger_batch_count = training_.samples() % steps_per_epoch_;
  const uint64_t index = step % steps_per_epoch_;
  const uint64_t begin = index * size + std::min(index, larger_batch_count);
  return {step / steps_per_epoch_, begin, begin + size + (index < larger_batch_count ? 1 : 0)};
}

double TrainingPlan::GetLearningRate() const {
  if (training_.schedule().has_inverse_time()) {
    return training_.learning_rate() /
           (1 + training_.schedule().inverse_time().decay() * static_cast<double>(GetNextBatch().epoch));
  }
  if (!training_.schedule().has_cyclic())
    return training_.learning_rate() * InterpolateSchedule(state_.curve(), state_.step());
  const v1::Schedule::Cyclic& cyclic = training_.schedule().cyclic();
  return std::lerp(training_.learning_rate(), cyclic.final_rate(),
                   DivideCounts(GetNextBatch().epoch % cyclic.epochs(), cyclic.epochs() - 1));
}

bool TrainingPlan::NextStepEndsSegment() const {
  return has_time_budget_ && training_.schedule().has_decay() &&
         state_.step() + 1 >= state_.curve().points().rbegin()->step();
}

void TrainingPlan::Advance(double seconds, double validation_seconds) {
  const bool ends_segment = NextStepEndsSegment();
  const BatchRange batch = GetNextBatch();
  state_.set_samples(state_.samples() + batch.end - batch.begin);
  state_.set_step(state_.step() + 1);
  // The last validation is part of the budget.
  const double budget_seconds =
      training_.has_max_seconds() ? training_.max_seconds() - validation_seconds : INFINITY;
  state_.set_finished(state_.step() >= last_step_ || seconds >= budget_seconds);
  if (!state_.finished() && ends_segment) {
    state_.set_finished(state_.curve().points().rbegin()->scale() == 0);
    if (!state_.finished()) PlanNextSegment(seconds, budget_seconds);
  }
  if (state_.finished() || ShouldValidate(seconds)) state_.add_validation_steps(state_.step());
}

void TrainingPlan::PlanNextSegment(double seconds, double budget_seconds) {
  const double steps_per_second = static_cast<double>(state_.step() - state_.segment_start_step()) /
                                  (seconds - state_.segment_start_seconds());
  state_.set_segment_start_step(state_.step());
  state_.set_segment_start_seconds(seconds);
  const double end_fraction =
      std::min(1.0, (std::round(seconds / budget_seconds * kTimeSegmentCount) + 1) / kTimeSegmentCount);
  // Without a warm-up, the last point is before the current step. The steps since then ran at its scale, and
  // the recorded schedule must reproduce that.
  AddSchedulePoint(state_.step(), state_.curve().points().rbegin()->scale());
  AddSchedulePoint(
      state_.step() +
          std::max<int64_t>(1, std::llround((end_fraction * budget_seconds - seconds) * steps_per_second)),
      std::min(1.0, (1 - end_fraction) / (1 - training_.schedule().decay().hold())));
}

bool TrainingPlan::ShouldValidate(double seconds) const {
  if (evaluation_.has_every_epochs())
    return state_.step() % steps_per_epoch_ == 0 &&
           state_.step() / steps_per_epoch_ % evaluation_.every_epochs() == 0;
  if (!evaluation_.has_validations())
    return std::ranges::binary_search(evaluation_.validation_steps(), state_.step());
  const uint64_t next_validation = state_.validation_steps().size() + 1;
  if (next_validation >= evaluation_.validations()) return false;
  if (has_time_budget_)
    return seconds >= training_.max_seconds() * DivideCounts(next_validation, evaluation_.validations());
  return state_.step() * evaluation_.validations() >= next_validation * planned_steps_;
}

uint64_t TrainingPlan::CountDistinctSamples() const {
  const BatchRange first_unused_batch = GetBatchAtStep(last_step_);
  const uint64_t samples = first_unused_batch.epoch * training_.samples() + first_unused_batch.begin;
  return training_.reuse_samples() ? std::min(samples, training_.samples()) : samples;
}

double TrainingPlan::ComputeProgress(double seconds) const {
  if (state_.finished()) return 1;
  const double time_fraction = training_.has_max_seconds() ? seconds / training_.max_seconds() : 0;
  return std::min(1.0, std::max(time_fraction, DivideCounts(state_.step(), last_step_)));
}

void TrainingPlan::RecordInSpec(v1::Spec& spec) const {
  v1::Training& training = *spec.mutable_training();
  training.clear_max_seconds();
  if (!has_time_budget_) {
    if (state_.step() < planned_steps_) training.set_max_steps(state_.step());
    return;
  }
  training.set_samples(state_.samples());
  training.set_epochs(1);
  if (training.schedule().has_decay()) *training.mutable_schedule()->mutable_piecewise() = state_.curve();
  spec.mutable_evaluation()->clear_validations();
  spec.mutable_evaluation()->mutable_validation_steps()->Assign(state_.validation_steps().begin(),
                                                                state_.validation_steps().end());
}

}  // namespace discern
