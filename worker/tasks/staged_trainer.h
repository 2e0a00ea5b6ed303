#pragma once

#include <vector>

#include "common/base/large_file.h"
#include "common/base/stopwatch.h"
#include "common/kinds/differential/stages.h"
#include "discern/v1/local.pb.h"
#include "worker/tasks/task_module.h"
#include "worker/tasks/trial_listener.h"

namespace discern {

// Runs all the training of one trial: its stages, if it has any, and then the training that the spec itself
// describes. The steps, samples and seconds of the metrics are cumulative over the stages, and a checkpoint
// can resume within any of them. Stages are numbered from 1, and number 0 means the initial weights.
//
// When the listener requests a stop, the training methods save a checkpoint and return CANCELLED. Not
// thread-safe.
class StagedTrainer : private TrainingListener {
 public:
  // `spec` is the assignment's resolved spec with its precision chosen, and `network` has its initial
  // weights. `make_task` is called with the spec of each stage. All arguments must outlive the trainer.
  StagedTrainer(const v1::Assignment& assignment, const v1::Spec& spec, const Network& network,
                const TrialResources& resources, TaskFactory make_task, TrialListener& listener);

  // Opens the assignment's checkpoint, if it has one, and must be called before training. A corrupt
  // checkpoint is logged and ignored. If the trial has stages, sets `provenance.earlier`.
  absl::Status RestoreCheckpoint(v1::Provenance& provenance);
  // Trains one more stage, for at most `max_seconds` from now. If state() has an unfinished stage, `stage`
  // must be that one.
  absl::Status TrainStage(v1::Stage stage, double max_seconds);
  // Trains the remaining stages that the spec lists. They end once `time_fraction` of training.max_seconds
  // has elapsed, if that is set.
  absl::Status TrainConfiguredStages(double time_fraction);
  // Trains the remaining stages that the spec lists, and then `task` on the spec itself. Sets the same fields
  // of `result` as Trainer::Run. The caller must record ListCompletedStages() in `result.spec`.
  absl::Status TrainToCompletion(TaskModule& task, v1::Result& result);

  const v1::StagedTrainingState& state() const { return state_; }
  // Checkpoints store these findings, so a resumed audit need not repeat its search.
  v1::AuditFindings& mutable_findings() { return *state_.mutable_findings(); }
  // Includes the time of earlier attempts, up to the restored checkpoint.
  double GetElapsedSeconds() const { return restored_seconds_ + stopwatch_.GetElapsedSeconds(); }
  // Returns the number of samples that the completed stages trained on.
  uint64_t CountStageSamples() const;
  // Adds the completed stages' samples to `result.speed`, and sets its time to the total so far.
  void AddStagesToSpeed(v1::Result& result) const;
  // Returns the completed stages, with the values that reproduce them without a time budget.
  Stages ListCompletedStages() const;

  // Sets the network's weights to those at the end of stage `stage_number`.
  void RestoreStageWeights(int stage_number) const;
  // Returns the specs of the stages that trained the weights of stage `stage_number`, oldest first.
  History GetStageHistory(int stage_number) const;
  // Restores the weights of stage `stage_number`, and tests them on that stage's spec with at most
  // `max_test_samples` samples.
  v1::Result TestStage(int stage_number, uint32_t max_test_samples) const;

 private:
  // These receive the reports of the current Trainer, and forward them to `listener_`.
  void OnMetric(const v1::MetricPoint& point) override;
  void OnCheckpoint(const std::string& content) override;
  bool IsStopRequested() const override { return listener_.IsStopRequested(); }

  // Logs and ignores a failure to load the checkpoint, unless its format is newer than this worker's.
  absl::Status HandleRestoreStatus(const absl::Status& status);
  // Trains `task` on `spec`, which is a stage's or the trial's own, resuming `pending_checkpoint_` if any.
  absl::Status RunTrainer(const v1::Spec& spec, TaskModule& task, v1::Result& result);
  // Stores the outcome and the weights of `stage`, which has just been trained, and logs its validation.
  void RecordStage(v1::Stage stage, const v1::Spec& stage_spec, const v1::Result& result);
  // Returns the fraction of the trial's training that is complete at the cumulative `point`.
  double ComputeProgress(const v1::MetricPoint& point) const;
  // Returns the number of steps that the completed stages took.
  uint64_t CountStageSteps() const;

  const v1::Assignment& assignment_;
  const v1::Spec& spec_;
  const Network& network_;
  const TrialResources& resources_;
  const TaskFactory make_task_;
  TrialListener& listener_;
  // Its functions are null if the spec's kind has no staged training.
  const StagedTraining staged_training_;
  const bool has_stages_;
  v1::StagedTrainingState state_;
  // Copies of Weights::values(), indexed by stage number. Empty unless `has_stages_`.
  std::vector<at::Tensor> stage_weights_;
  // Owns the bytes of `pending_checkpoint_`.
  std::shared_ptr<const MappedFile> checkpoint_file_;
  // The checkpoint that the next Trainer resumes from, or "".
  std::string_view pending_checkpoint_;
  bool has_reported_first_step_ = false;
  Stopwatch stopwatch_;
  // The elapsed time at the restored checkpoint, and at the latest one.
  double restored_seconds_ = 0;
  double last_checkpoint_seconds_ = 0;
};

}  // namespace discern
