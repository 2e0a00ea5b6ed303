#pragma once

#include <span>

#include "absl/status/status.h"
#include "worker/training/checkpoint.h"
#include "worker/training/train_step.h"

namespace discern {

// Receives the reports of a training run, and may stop it. It is called on the training thread.
class TrainingListener {
 public:
  virtual ~TrainingListener() = default;

  virtual void OnMetric(const v1::MetricPoint& /*point*/) {}
  // Called after OnMetric for the same step.
  virtual void OnCheckpoint(const std::string& /*content*/) {}
  // Polled after every step.
  virtual bool IsStopRequested() const { return false; }
};

// The training loop. It follows the TrainingPlan of a spec, and handles validation, early stopping, pruning,
// metrics and checkpoints. Not thread-safe.
class Trainer {
 public:
  // `spec` must be resolved. All arguments must outlive the trainer.
  Trainer(const v1::Spec& spec, Objective& objective, const Weights& weights);

  // Restores the run that saved `checkpoint`. Fails as LoadCheckpoint does, and the trainer is then still at
  // step 0.
  absl::Status Resume(std::string_view checkpoint);
  uint64_t steps_done() const { return plan_.steps_done(); }

  // `thresholds` has the meaning of v1::SearchTask::least_scores, and must outlive the trainer.
  void SetPruningThresholds(std::span<const double> thresholds) { pruning_thresholds_ = thresholds; }

  // Trains until the plan ends, training.patience stops it, or it is pruned. Then restores the weights of the
  // best validation, which has the highest GetValidationScore or, for a regression, the lowest loss. A tie
  // goes to the later one. Sets `result.validation`, `result.speed` and `result.provenance.earlier`, and
  // rewrites `result.spec` to reproduce the run. Returns OUT_OF_RANGE if a loss is not finite.
  //
  // Saves a checkpoint every `checkpoint_seconds`, unless that is 0. If `listener` requests a stop, saves one
  // and returns CANCELLED.
  absl::Status Run(double checkpoint_seconds, TrainingListener& listener, v1::Result& result);

 private:
  // Sets `point.values` for the steps since the previous point, and runs a validation if one is due.
  absl::Status FillMetricValues(const LossSum& losses, double learning_rate, double seconds,
                                v1::MetricPoint& point);
  // Keeps the current weights if `validation` is the best so far, and applies training.patience.
  void UpdateBestWeights(const v1::Validation& validation);
  // Records the best score so far for the tenth of training nearest to `progress`, and stops the plan if it
  // is below that tenth's pruning threshold.
  void UpdatePruning(double score, double progress);

  // Sets the fields of `result` that Run documents. `seconds` is the total training time.
  void FillResult(double seconds, v1::Result& result) const;

  TrainingTensors tensors() const { return {weights_, train_step_.optimizer().moments(), best_values_}; }

  const v1::Training& training_;
  Objective& objective_;
  const Weights& weights_;
  TrainingPlan plan_;
  TrainStep train_step_;
  // `state_.plan` is copied from `plan_` only when a checkpoint is saved.
  v1::TrainingState state_;
  const at::Tensor best_values_;
  std::span<const double> pruning_thresholds_;
};

}  // namespace discern
