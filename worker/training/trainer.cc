#include "worker/training/trainer.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/stopwatch.h"
#include "common/planning/verdict.h"
#include "common/schema/metric_names.h"
#include "worker/runtime/provenance.h"
#include "worker/runtime/watchdog.h"

namespace discern {
namespace {

// The minimum time between metric points, except those for a validation or a checkpoint.
constexpr double kMetricIntervalSeconds = 0.5;
// Training that ends this long after its last checkpoint saves another, since the test that follows may be
// interrupted.
constexpr double kMaxUnsavedSecondsAtEnd = 10;

absl::Status CheckFinite(std::string_view loss_name, double loss, uint64_t step) {
  if (std::isfinite(loss)) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat("the ", loss_name, " became ",
                                            std::isnan(loss) ? "NaN" : "infinite", " by step ", step,
                                            "; try a lower training.learning_rate"));
}

// Returns the value by which validations are compared. Higher is better.
double GetSelectionMetric(const v1::Validation& validation) {
  return validation.has_mse() ? -validation.loss() : GetValidationScore(validation);
}

}  // namespace

Trainer::Trainer(const v1::Spec& spec, Objective& objective, const Weights& weights)
    : training_(spec.training()),
      objective_(objective),
      weights_(weights),
      plan_(spec),
      train_step_(spec, objective, weights),
      best_values_(weights.values().clone()) {}

absl::Status Trainer::Resume(std::string_view checkpoint) {
  ASSIGN_OR_RETURN(state_, LoadCheckpoint(checkpoint, tensors()));
  plan_.Restore(state_.plan());
  return absl::OkStatus();
}

void Trainer::UpdateBestWeights(const v1::Validation& validation) {
  const double best = state_.has_best() ? GetSelectionMetric(state_.best()) : -HUGE_VAL;
  state_.set_stale_validations(GetSelectionMetric(validation) > best ? 0 : state_.stale_validations() + 1);
  if (GetSelectionMetric(validation) >= best) {
    *state_.mutable_best() = validation;
    best_values_.copy_(weights_.values());
  }
  if (training_.has_patience() && state_.stale_validations() >= training_.patience()) plan_.Stop();
}

void Trainer::UpdatePruning(double score, double progress) {
  const double previous_best = state_.has_best_score() ? state_.best_score() : -1;
  state_.set_best_score(std::max(previous_best, score));
  // Round to the nearest tenth, since a step seldom ends exactly on one.
  const auto tenth_count = static_cast<int>(std::lround(10 * progress));
  if (tenth_count == 0) return;
  while (state_.best_scores_size() < tenth_count) state_.add_best_scores(previous_best);
  state_.set_best_scores(tenth_count - 1, state_.best_score());
  if (!plan_.finished() && tenth_count <= std::ssize(pruning_thresholds_) &&
      state_.best_score() < pruning_thresholds_[tenth_count - 1]) {
    state_.set_pruned(true);
    plan_.Stop();
  }
}

absl::Status Trainer::FillMetricValues(const LossSum& losses, double learning_rate, double seconds,
                                       v1::MetricPoint& point) {
  auto& values = *point.mutable_values();
  values["loss"] = losses.sum / static_cast<double>(losses.step_count);
  RETURN_IF_ERROR(CheckFinite("loss", values["loss"], plan_.steps_done()));
  values["learning_rate"] = learning_rate;
  values[kSamplesPerSecondMetric] = static_cast<double>(plan_.samples_done() - state_.point().samples()) /
                                    (seconds - state_.point().seconds());
  if (!plan_.validation_due()) return absl::OkStatus();

  const Stopwatch stopwatch;
  v1::Validation validation = objective_.Validate();
  state_.set_validation_seconds(stopwatch.GetElapsedSeconds());
  RETURN_IF_ERROR(CheckFinite("validation loss", validation.loss(), plan_.steps_done()));
  validation.set_step(plan_.steps_done());
  if (validation.has_mse()) {
    values[kValidationMseMetric] = validation.mse();
  } else {
    values[kValidationAccuracyMetric] = validation.accuracy();
  }
  if (validation.has_roc_auc()) values[kValidationRocAucMetric] = validation.roc_auc();
  values[kValidationLossMetric] = validation.loss();
  UpdatePruning(GetValidationScore(validation), plan_.ComputeProgress(seconds));
  UpdateBestWeights(validation);
  return absl::OkStatus();
}

absl::Status Trainer::Run(double checkpoint_seconds, TrainingListener& listener, v1::Result& result) {
  RecordProvenance(*state_.mutable_provenances(), *result.mutable_provenance());
  double last_checkpoint_seconds = state_.point().seconds();
  const auto elapsed_seconds = [stopwatch = Stopwatch(), resumed_seconds = last_checkpoint_seconds] {
    return resumed_seconds + stopwatch.GetElapsedSeconds();
  };
  while (!plan_.finished()) {
    const double learning_rate = plan_.GetLearningRate();
    train_step_.Enqueue(plan_);
    ReportProgress();
    if (plan_.NextStepEndsSegment()) train_step_.queue().Finish();
    plan_.Advance(elapsed_seconds(), state_.validation_seconds());

    const bool should_stop = listener.IsStopRequested();
    const double interval =
        plan_.finished() ? std::min(checkpoint_seconds, kMaxUnsavedSecondsAtEnd) : checkpoint_seconds;
    const bool should_save =
        should_stop || (interval > 0 && elapsed_seconds() >= last_checkpoint_seconds + interval);
    if (should_save || plan_.validation_due()) {
      train_step_.queue().Finish();
    } else if (elapsed_seconds() < state_.point().seconds() + kMetricIntervalSeconds) {
      continue;
    }
    const LossSum losses = train_step_.queue().TakeLosses();
    // A GPU may not have completed any step since the previous point.
    if (losses.step_count == 0) continue;

    v1::MetricPoint point;
    RETURN_IF_ERROR(FillMetricValues(losses, learning_rate, elapsed_seconds(), point));
    point.set_step(plan_.steps_done());
    point.set_samples(plan_.samples_done());
    point.set_seconds(elapsed_seconds());
    point.set_progress(plan_.ComputeProgress(point.seconds()));
    listener.OnMetric(*state_.mutable_point() = point);
    if (should_save) {
      *state_.mutable_plan() = plan_.state();
      listener.OnCheckpoint(SaveCheckpoint(state_, tensors()));
      last_checkpoint_seconds = elapsed_seconds();
    }
    if (should_stop && !plan_.finished()) return absl::CancelledError("training was stopped");
  }

  FillResult(elapsed_seconds(), result);
  weights_.values().copy_(best_values_);
  return absl::OkStatus();
}

void Trainer::FillResult(double seconds, v1::Result& result) const {
  v1::Speed& speed = *result.mutable_speed();
  speed.set_train_seconds(seconds);
  speed.set_train_samples(plan_.samples_done());
  speed.set_train_samples_per_second(static_cast<double>(plan_.samples_done()) / speed.train_seconds());
  *result.mutable_validation() = state_.best();
  *result.mutable_validation()->mutable_best_scores() = state_.best_scores();
  result.mutable_validation()->set_pruned(state_.pruned());
  plan_.RecordInSpec(*result.mutable_spec());
}

}  // namespace discern
