#include "worker/kinds/train_and_test.h"

#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/base/stopwatch.h"
#include "common/base/text.h"
#include "common/planning/verdict.h"
#include "common/planning/warm_start.h"
#include "worker/kinds/kind.h"
#include "worker/kinds/trial_model.h"
#include "worker/runtime/provenance.h"
#include "worker/tasks/staged_trainer.h"

namespace discern {
namespace {

// Trains `model`, unless its spec has no steps, and appends the recorded specs to its history.
absl::Status TrainModel(const TrialContext& trial, TrialModel& model, v1::Result& result) {
  *result.mutable_spec() = model.spec;
  StagedTrainer trainer(trial.assignment, model.spec, *model.network, trial.resources, MakeTaskModule,
                        trial.listener);
  RETURN_IF_ERROR(trainer.RestoreCheckpoint(*result.mutable_provenance()));
  if (!TrainingPlan(model.spec).finished()) RETURN_IF_ERROR(trainer.TrainToCompletion(*model.task, result));
  if (const Stages stages = trainer.ListCompletedStages(); !stages.empty()) {
    GetWorkerKind(model.spec).record_stages(stages, *result.mutable_spec());
    std::ranges::move(trainer.GetStageHistory(stages.size()), std::back_inserter(model.history));
  }
  model.history.push_back(result.spec());
  return absl::OkStatus();
}

// Tests `model`, and assigns the verdict that applies if the experiment has no other trial.
void TestModel(const TrialContext& trial, const TrialModel& model, v1::Result& result) {
  trial.listener.OnLog(absl::StrFormat("Testing the weights of step %d on %s", result.validation().step(),
                                       FormatCount(model.spec.evaluation().test_samples(), "sample")));
  const Stopwatch stopwatch;
  model.task->Test(model.history, result);
  result.mutable_speed()->set_test_seconds(stopwatch.GetElapsedSeconds());
  AssignVerdicts(std::array{&result}, 1);
}

// Tests the weights that an earlier assignment trained, and returns that result with the test added.
absl::StatusOr<v1::Result> TestSearchWinner(const TrialContext& trial) {
  const v1::SearchTask& search_task = trial.assignment.search_task();
  v1::Result test_setup;
  ASSIGN_OR_RETURN(const std::unique_ptr<TrialModel> model,
                   BuildTrialModel(trial, MakeBf16Optional(search_task.trained().spec()),
                                   {.saved_model = trial.assignment.inputs().at(kTrainedInput)}, test_setup));
  v1::Result result = search_task.trained();
  // The provenance becomes this machine's, and lists those that trained the weights as earlier ones.
  auto training_provenances = result.provenance().earlier();
  (*training_provenances.Add() = result.provenance()).clear_earlier();
  *result.mutable_provenance() = test_setup.provenance();
  RecordProvenance(training_provenances, *result.mutable_provenance());
  TestModel(trial, *model, result);
  // The coordinator applies this correction when it assigns the verdicts of the finished search.
  v1::Overlap& overlap = *result.mutable_overlap();
  overlap.set_rivals(std::min<uint64_t>(uint64_t{overlap.rivals()} * search_task.rivals(), UINT32_MAX));
  return result;
}

}  // namespace

absl::StatusOr<v1::Result> TrainAndTest(const TrialContext& trial) {
  if (trial.assignment.search_task().has_trained()) return TestSearchWinner(trial);
  TrialModelOptions options;
  if (!trial.spec.start_from().empty()) options.saved_model = trial.assignment.inputs().at(kWeightsInput);
  v1::Result result;
  ASSIGN_OR_RETURN(const std::unique_ptr<TrialModel> model,
                   BuildTrialModel(trial, trial.spec, options, result));
  RETURN_IF_ERROR(TrainModel(trial, *model, result));
  if (!trial.assignment.has_search_task()) TestModel(trial, *model, result);
  trial.listener.OnFile(std::string(kWeightsFile), SaveModel(model->network->weights(), model->history));
  return result;
}

}  // namespace discern
