#include "worker/tasks/staged_trainer.h"

#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/kinds/differential/differences.h"
#include "common/kinds/kind.h"
#include "common/planning/stage_spec.h"
#include "worker/runtime/device.h"
#include "worker/runtime/provenance.h"

namespace discern {
namespace {

// The time budget of training that starts after the trial's own has run out.
constexpr double kMinTrainingSeconds = 0.01;
// The fraction of a time budget that the listed stages may use before the spec's own training.
constexpr double kStageTimeFraction = 0.5;

// A stage's spec, with the source and the task module that refer to it.
struct StageContext {
  StageContext(v1::Spec stage_spec, const Network& network, const TrialResources& resources,
               TaskFactory make_task)
      : spec(std::move(stage_spec)),
        source(GetKind(spec).make_source(spec, resources)),
        task(make_task({spec, *source, network, GetActivationType(spec.training().precision()), resources})) {
  }

  const v1::Spec spec;
  const std::unique_ptr<CircuitSource> source;
  const std::unique_ptr<TaskModule> task;
};

}  // namespace

StagedTrainer::StagedTrainer(const v1::Assignment& assignment, const v1::Spec& spec, const Network& network,
                             const TrialResources& resources, TaskFactory make_task, TrialListener& listener)
    : assignment_(assignment),
      spec_(spec),
      network_(network),
      resources_(resources),
      make_task_(make_task),
      listener_(listener),
      staged_training_(GetKind(spec).staged_training.value_or(StagedTraining())),
      has_stages_(staged_training_.is_adaptive || !GetStages(spec).empty()) {
  if (has_stages_) stage_weights_.push_back(network.weights().values().clone());
}

absl::Status StagedTrainer::HandleRestoreStatus(const absl::Status& status) {
  // Restarting would discard a checkpoint that a newer worker can use. INTERNAL retries the trial.
  if (absl::IsFailedPrecondition(status)) return absl::InternalError(status.message());
  if (!status.ok())
    listener_.OnLog(absl::StrCat("Starting again without the checkpoint: ", status.message()));
  return absl::OkStatus();
}

absl::Status StagedTrainer::RestoreCheckpoint(v1::Provenance& provenance) {
  if (!assignment_.checkpoint_path().empty()) {
    absl::StatusOr<std::shared_ptr<const MappedFile>> file = MappedFile::Open(assignment_.checkpoint_path());
    // INTERNAL lets another attempt use the checkpoint.
    if (!file.ok()) return absl::InternalError(file.status().message());
    checkpoint_file_ = *std::move(file);
    pending_checkpoint_ = checkpoint_file_->bytes();
  }
  if (!has_stages_) return absl::OkStatus();
  if (!pending_checkpoint_.empty()) {
    absl::StatusOr<StagedCheckpoint> checkpoint =
        LoadStagedCheckpoint(pending_checkpoint_, network_.weights());
    RETURN_IF_ERROR(HandleRestoreStatus(checkpoint.status()));
    if (!checkpoint.ok() || !checkpoint->has_training_state) pending_checkpoint_ = {};
    if (checkpoint.ok()) {
      state_ = std::move(checkpoint->state);
      stage_weights_.insert(stage_weights_.end(), checkpoint->stage_weights.begin(),
                            checkpoint->stage_weights.end());
      last_checkpoint_seconds_ = restored_seconds_ = state_.seconds();
    }
  }
  RecordProvenance(*state_.mutable_provenances(), provenance);
  return absl::OkStatus();
}

uint64_t StagedTrainer::CountStageSteps() const {
  return state_.stage_results().empty() ? 0 : state_.stage_results().rbegin()->validation().step();
}

uint64_t StagedTrainer::CountStageSamples() const {
  uint64_t sample_count = 0;
  for (const v1::StageResult& stage_result : state_.stage_results()) sample_count += stage_result.samples();
  return sample_count;
}

absl::Status StagedTrainer::RunTrainer(const v1::Spec& spec, TaskModule& task, v1::Result& result) {
  // A search ranks and prunes a trial only by the training after its stages.
  const bool is_stage = state_.has_unfinished();
  Trainer trainer(spec, task, network_.weights());
  if (!is_stage) trainer.SetPruningThresholds(assignment_.search_task().least_scores());
  if (!pending_checkpoint_.empty())
    RETURN_IF_ERROR(HandleRestoreStatus(trainer.Resume(std::exchange(pending_checkpoint_, {}))));
  if (!std::exchange(has_reported_first_step_, true)) {
    const uint64_t first_step = CountStageSteps() + trainer.steps_done();
    if (first_step > 0) listener_.OnLog(absl::StrCat("Resuming after step ", first_step));
    listener_.OnFirstStep(first_step);
  }
  RETURN_IF_ERROR(trainer.Run(assignment_.checkpoint_seconds(), *this, result));
  result.mutable_validation()->set_step(CountStageSteps() + result.validation().step());
  if (!assignment_.has_search_task() || is_stage) result.mutable_validation()->clear_best_scores();
  return absl::OkStatus();
}

absl::Status StagedTrainer::TrainStage(v1::Stage stage, double max_seconds) {
  v1::Spec stage_spec = MakeStageSpec(spec_, stage, state_.stage_results_size() + 1);
  // A resumed Trainer's clock continues from its checkpoint, so its budget includes the time already spent.
  if (state_.has_unfinished()) {
    max_seconds += restored_seconds_;
    for (const v1::StageResult& stage_result : state_.stage_results()) max_seconds -= stage_result.seconds();
  }
  if (std::isfinite(max_seconds))
    stage_spec.mutable_training()->set_max_seconds(std::max(max_seconds, kMinTrainingSeconds));
  const StageContext context(std::move(stage_spec), network_, resources_, make_task_);
  *state_.mutable_unfinished() = stage;
  RestoreStageWeights(static_cast<int>(stage.after()));
  v1::Result result;
  *result.mutable_spec() = context.spec;
  RETURN_IF_ERROR(RunTrainer(context.spec, *context.task, result));
  state_.clear_unfinished();
  RecordStage(std::move(stage), context.spec, result);

  const bool should_stop = IsStopRequested();
  const double interval = assignment_.checkpoint_seconds();
  // Between stages there is no Trainer, and so no training state to save.
  if (should_stop || (interval > 0 && GetElapsedSeconds() >= last_checkpoint_seconds_ + interval))
    OnCheckpoint("");
  return should_stop ? absl::CancelledError("training was stopped") : absl::OkStatus();
}

void StagedTrainer::RecordStage(v1::Stage stage, const v1::Spec& stage_spec, const v1::Result& result) {
  if (result.spec().training().has_max_steps()) stage.set_max_steps(result.spec().training().max_steps());
  v1::StageResult& stage_result = *state_.add_stage_results();
  *stage_result.mutable_stage() = stage;
  *stage_result.mutable_validation() = result.validation();
  stage_result.set_validation_samples(stage_spec.evaluation().validation_samples());
  stage_result.set_samples(result.speed().train_samples());
  stage_result.set_seconds(result.speed().train_seconds());
  stage_weights_.push_back(network_.weights().values().clone());
  listener_.OnLog(absl::StrFormat(
      "Stage %d, %s with %s: validation accuracy %.4f after %s", state_.stage_results_size(),
      FormatCount(stage.rounds(), "round"), DescribeDifferences(stage.difference(), stage.key_difference()),
      stage_result.validation().accuracy(), FormatCount(stage_result.samples(), "sample")));
}

absl::Status StagedTrainer::TrainConfiguredStages(double time_fraction) {
  const v1::Training& training = spec_.training();
  const Stages& stages = GetStages(spec_);
  while (state_.stage_results_size() < stages.size()) {
    const double remaining_seconds =
        training.has_max_seconds() ? time_fraction * training.max_seconds() - GetElapsedSeconds() : INFINITY;
    RETURN_IF_ERROR(TrainStage(stages[state_.stage_results_size()], remaining_seconds));
  }
  return absl::OkStatus();
}

absl::Status StagedTrainer::TrainToCompletion(TaskModule& task, v1::Result& result) {
  if (!has_stages_) return RunTrainer(spec_, task, result);
  RETURN_IF_ERROR(TrainConfiguredStages(kStageTimeFraction));
  RestoreStageWeights(state_.stage_results_size());
  v1::Spec final_spec = spec_;
  if (v1::Training& training = *final_spec.mutable_training(); training.has_max_seconds()) {
    for (const v1::StageResult& stage_result : state_.stage_results())
      training.set_max_seconds(
          std::max(training.max_seconds() - stage_result.seconds(), kMinTrainingSeconds));
  }
  // The Trainer would replace the machines of all stages by those of its own run.
  const v1::Provenance provenance = result.provenance();
  RETURN_IF_ERROR(RunTrainer(final_spec, task, result));
  *result.mutable_provenance() = provenance;
  AddStagesToSpeed(result);
  return absl::OkStatus();
}

void StagedTrainer::AddStagesToSpeed(v1::Result& result) const {
  v1::Speed& speed = *result.mutable_speed();
  speed.set_train_samples(speed.train_samples() + CountStageSamples());
  speed.set_train_seconds(GetElapsedSeconds());
  speed.set_train_samples_per_second(static_cast<double>(speed.train_samples()) / speed.train_seconds());
}

Stages StagedTrainer::ListCompletedStages() const {
  Stages stages;
  for (const v1::StageResult& stage_result : state_.stage_results()) *stages.Add() = stage_result.stage();
  return stages;
}

void StagedTrainer::RestoreStageWeights(int stage_number) const {
  network_.weights().values().copy_(stage_weights_.at(stage_number));
}

History StagedTrainer::GetStageHistory(int stage_number) const {
  History history;
  while (stage_number > 0) {
    const v1::Stage& stage = state_.stage_results(stage_number - 1).stage();
    history.push_back(MakeStageSpec(spec_, stage, stage_number));
    stage_number = static_cast<int>(stage.after());
  }
  std::ranges::reverse(history);
  return history;
}

v1::Result StagedTrainer::TestStage(int stage_number, uint32_t max_test_samples) const {
  History history = GetStageHistory(stage_number);
  v1::Evaluation& evaluation = *history.back().mutable_evaluation();
  evaluation.set_test_samples(std::min(evaluation.test_samples(), max_test_samples));
  RestoreStageWeights(stage_number);
  v1::Result result;
  StageContext(history.back(), network_, resources_, make_task_).task->Test(history, result);
  return result;
}

double StagedTrainer::ComputeProgress(const v1::MetricPoint& point) const {
  const v1::Training& training = spec_.training();
  auto planned_samples = static_cast<double>(training.samples() * training.epochs());
  // An adaptive kind's stages are all of its training, so training.samples already includes them.
  if (!staged_training_.is_adaptive) {
    for (const v1::Stage& stage : GetStages(spec_)) planned_samples += static_cast<double>(stage.samples());
  }
  const double time_fraction = training.has_max_seconds() ? point.seconds() / training.max_seconds() : 0;
  const double sample_fraction =
      training.has_samples() ? static_cast<double>(point.samples()) / planned_samples : 0;
  return std::min(1.0, std::max(time_fraction, sample_fraction));
}

void StagedTrainer::OnMetric(const v1::MetricPoint& point) {
  if (!has_stages_) return listener_.OnMetric(point);
  v1::MetricPoint cumulative = point;
  cumulative.set_step(CountStageSteps() + point.step());
  cumulative.set_samples(CountStageSamples() + point.samples());
  cumulative.set_seconds(GetElapsedSeconds());
  cumulative.set_progress(ComputeProgress(cumulative));
  (*cumulative.mutable_values())["rounds"] = state_.has_unfinished()
                                                 ? state_.unfinished().rounds()
                                                 : staged_training_.make_differential(spec_).rounds();
  listener_.OnMetric(cumulative);
}

void StagedTrainer::OnCheckpoint(const std::string& content) {
  if (!has_stages_) return listener_.OnCheckpoint(content);
  last_checkpoint_seconds_ = GetElapsedSeconds();
  state_.set_seconds(last_checkpoint_seconds_);
  listener_.OnCheckpoint(
      SaveStagedCheckpoint(state_, network_.weights(), std::span(stage_weights_).subspan(1), content));
}

}  // namespace discern
