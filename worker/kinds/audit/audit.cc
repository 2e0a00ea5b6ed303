// The audit kind. A trial measures the cipher's avalanche, searches for input differences, trains in stages
// on increasing round counts, and then tests the best stage of each round count.

#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/kinds/differential/differences.h"
#include "common/kinds/differential/stages.h"
#include "common/planning/resolve.h"
#include "common/planning/verdict.h"
#include "common/planning/warm_start.h"
#include "worker/kinds/audit/avalanche.h"
#include "worker/kinds/audit/difference_search.h"
#include "worker/kinds/audit/stage_planner.h"
#include "worker/kinds/kind.h"
#include "worker/kinds/trial_model.h"
#include "worker/tasks/staged_trainer.h"

namespace discern {
namespace {

// Training ends at this fraction of training.max_seconds, which leaves the rest for the tests.
constexpr double kTrainingTimeFraction = 0.96;
// The difference search starts no generation after this fraction of training.max_seconds.
constexpr double kSearchTimeFraction = 0.025;
// The avalanche test and the search each stop scoring rounds after this fraction of training.max_seconds.
// Only a very slow cipher, or one whose bits never become unbiased, reaches it.
constexpr double kPreparationTimeFraction = 0.15;
// A stage's verdict is not in doubt if its validation accuracy exceeds kClearAccuracy, or if some stage has
// at least two more rounds. Its test then uses at most kShortTestSamples.
constexpr double kClearAccuracy = 0.6;
constexpr uint32_t kShortTestSamples = 100'000;

// Returns the time left for training, which is infinite without a time budget.
double ComputeRemainingSeconds(const v1::Training& training, const StagedTrainer& trainer) {
  if (!training.has_max_seconds()) return INFINITY;
  return kTrainingTimeFraction * training.max_seconds() - trainer.GetElapsedSeconds();
}

// Converts the time budget to samples at the measured speed, and applies training.samples if that is lower.
SampleBudget EstimateSampleBudget(const v1::Training& training, const StagedTrainer& trainer, bool is_gpu) {
  const double samples_per_second = EstimateTrainingRate(trainer.state(), training.batch_size(), is_gpu);
  const double max_samples = training.has_samples() ? static_cast<double>(training.samples()) : INFINITY;
  return {
      .total = std::min(max_samples,
                        training.has_max_seconds() ? samples_per_second * training.max_seconds() : INFINITY),
      .remaining = std::min(max_samples - static_cast<double>(trainer.CountStageSamples()),
                            samples_per_second * ComputeRemainingSeconds(training, trainer))};
}

// Trains the stages that `spec` lists or, if it lists none, those that PlanNextStage chooses.
absl::Status TrainAuditStages(const v1::Spec& spec, bool is_gpu, StagedTrainer& trainer) {
  if (!spec.audit().stages().empty()) return trainer.TrainConfiguredStages(kTrainingTimeFraction);
  const v1::Training& training = spec.training();
  while (const std::optional<v1::Stage> stage =
             trainer.state().has_unfinished()
                 ? trainer.state().unfinished()
                 : PlanNextStage(trainer.state(), spec.audit().rounds(),
                                 EstimateSampleBudget(training, trainer, is_gpu)))
    RETURN_IF_ERROR(trainer.TrainStage(*stage, ComputeRemainingSeconds(training, trainer)));
  return absl::OkStatus();
}

// Sets `findings.avalanche`, and `findings.candidates` unless a checkpoint restored them. Returns the content
// of kAvalancheFile.
std::string AnalyzeCipher(const v1::Spec& spec, const Cipher& cipher, TrialListener& listener,
                          v1::AuditFindings& findings) {
  const double budget_seconds = spec.training().has_max_seconds() ? spec.training().max_seconds() : INFINITY;
  std::string avalanche_file =
      MeasureAvalanche(cipher, spec.seed(), static_cast<int>(spec.audit().rounds()),
                       Deadline(kPreparationTimeFraction * budget_seconds), findings);
  if (findings.candidates().empty()) {
    FindDifferences(spec, cipher, kSearchTimeFraction * budget_seconds,
                    Deadline(kPreparationTimeFraction * budget_seconds), findings);
  }
  for (const auto& candidate : findings.candidates()) {
    listener.OnLog(absl::StrFormat("Trying %s: score %.3f, with biased bits for %s",
                                   DescribeDifferences(candidate.difference(), candidate.key_difference()),
                                   candidate.score(), FormatCount(candidate.biased_round(), "round")));
  }
  return avalanche_file;
}

// Tests the weights of stage `stage_number`, and returns the entry of `findings.rounds` for them.
v1::AuditFindings::Round TestAuditStage(const StagedTrainer& trainer, int stage_number) {
  const v1::StageResult& stage_result = trainer.state().stage_results(stage_number - 1);
  v1::AuditFindings::Round round;
  round.set_rounds(stage_result.stage().rounds());
  round.set_difference(stage_result.stage().difference());
  round.set_key_difference(stage_result.stage().key_difference());
  *round.mutable_validation() = stage_result.validation();
  bool is_verdict_clear = stage_result.validation().accuracy() > kClearAccuracy;
  for (const v1::StageResult& other : trainer.state().stage_results()) {
    is_verdict_clear = is_verdict_clear || other.stage().rounds() >= round.rounds() + 2;
    if (HaveSameDifferences(other.stage(), round) && other.stage().rounds() == round.rounds())
      round.set_train_samples(round.train_samples() + other.samples());
  }
  v1::Result test_result = trainer.TestStage(stage_number, is_verdict_clear ? kShortTestSamples : UINT32_MAX);
  *round.mutable_test() = std::move(*test_result.mutable_test());
  *round.mutable_overlap() = std::move(*test_result.mutable_overlap());
  *round.mutable_baselines() = std::move(*test_result.mutable_baselines());
  return round;
}

// Tests the stages that SelectStagesToTest chooses, adds them to `result.audit.rounds`, and assigns the
// verdict. Returns the number of the stage that the verdict reports, whose validation is `result.validation`.
int TestStagesAndAssignVerdict(const TrialContext& trial, const StagedTrainer& trainer, v1::Result& result) {
  const Stopwatch stopwatch;
  const std::vector<int> stage_numbers = SelectStagesToTest(trainer.state());
  v1::AuditFindings& findings = *result.mutable_audit();
  for (size_t i = 0; i < stage_numbers.size(); ++i) {
    const v1::Stage& stage = trainer.state().stage_results(stage_numbers[i] - 1).stage();
    trial.listener.OnLog(absl::StrFormat("Testing model %d of %d: %s with %s", i + 1, stage_numbers.size(),
                                         FormatCount(stage.rounds(), "round"),
                                         DescribeDifferences(stage.difference(), stage.key_difference())));
    *findings.add_rounds() = TestAuditStage(trainer, stage_numbers[i]);
  }
  result.mutable_speed()->set_test_seconds(stopwatch.GetElapsedSeconds());
  AssignVerdicts(std::array{&result}, std::max(trial.assignment.trial_count(), 1U));

  int reported_stage_number = 0;
  for (int i = 0; i < findings.rounds_size(); ++i) {
    v1::AuditFindings::Round& round = *findings.mutable_rounds(i);
    if (round.validation().step() == result.validation().step()) reported_stage_number = stage_numbers[i];
    // Reports plot no ROC curve below the highest distinguished round.
    if (round.rounds() < result.highest_round()) round.mutable_test()->clear_roc();
  }
  return reported_stage_number;
}

// Returns `spec` with the candidates and the stages listed and no time budget, so that it reproduces the
// audit.
v1::Spec MakeRecordedAuditSpec(v1::Spec spec, const StagedTrainer& trainer) {
  v1::Audit& audit = *spec.mutable_audit();
  audit.clear_differences();
  audit.clear_key_differences();
  for (const auto& candidate : trainer.state().findings().candidates()) {
    audit.add_differences(candidate.difference());
    if (audit.related_key()) audit.add_key_differences(candidate.key_difference());
  }
  *audit.mutable_stages() = trainer.ListCompletedStages();
  spec.mutable_training()->clear_max_seconds();
  spec.mutable_training()->set_samples(trainer.CountStageSamples());
  return ResolveSpec(std::move(spec)).value();
}

absl::StatusOr<v1::Result> RunAudit(const TrialContext& trial) {
  v1::Result result;
  ASSIGN_OR_RETURN(const std::unique_ptr<TrialModel> model, BuildTrialModel(trial, trial.spec, {}, result));
  const v1::Spec& spec = model->spec;
  StagedTrainer trainer(trial.assignment, spec, *model->network, trial.resources, MakeTaskModule,
                        trial.listener);
  RETURN_IF_ERROR(trainer.RestoreCheckpoint(*result.mutable_provenance()));

  const Cipher cipher = trial.resources.GetRunnableCipher(spec, spec.audit());
  const std::string avalanche_file = AnalyzeCipher(spec, cipher, trial.listener, trainer.mutable_findings());
  RETURN_IF_ERROR(TrainAuditStages(spec, /*is_gpu=*/!trial.slot.backend.device.is_cpu(), trainer));
  trainer.AddStagesToSpeed(result);
  *result.mutable_spec() = MakeRecordedAuditSpec(spec, trainer);
  *result.mutable_audit() = trainer.state().findings();
  result.mutable_audit()->set_full_rounds(cipher.full_rounds);

  const int reported_stage_number = TestStagesAndAssignVerdict(trial, trainer, result);
  trial.listener.OnFile(std::string(kAvalancheFile), avalanche_file);
  trainer.RestoreStageWeights(reported_stage_number);
  trial.listener.OnFile(std::string(kWeightsFile),
                        SaveModel(model->network->weights(), trainer.GetStageHistory(reported_stage_number)));
  return result;
}

}  // namespace

WorkerKind MakeAuditWorkerKind() { return {.name = "audit", .run = RunAudit}; }

}  // namespace discern
