#include "server/scheduler/lifecycle.h"

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/kinds/kind.h"
#include "common/planning/repeats.h"
#include "common/planning/requirements.h"
#include "common/planning/resolve.h"
#include "common/planning/trials.h"
#include "common/planning/verdict.h"
#include "google/protobuf/util/time_util.h"
#include "server/search/aggregate_results.h"
#include "server/search/searcher.h"
#include "server/store/events.h"
#include "server/store/experiments.h"
#include "server/store/inputs.h"
#include "server/store/queue.h"

namespace discern {
namespace {

// Longer log lines and errors are truncated.
constexpr size_t kMaxTextBytes = 2000;
constexpr size_t kMaxMetricBytes = 2000;

}  // namespace

absl::StatusOr<int64_t> Lifecycle::Submit(const v1::Experiment& experiment, std::span<const v1::Trial> trials,
                                          const std::string& request_id) {
  if (const int64_t earlier = store::FindExperimentByRequestId(sql_, request_id)) return earlier;
  const int64_t id = store::InsertExperiment(sql_, experiment, request_id, now_);
  for (const v1::Trial& trial : trials) RETURN_IF_ERROR(store::RegisterInputs(sql_, id, trial.spec()));
  if (experiment.spec().sweep().has_search()) {
    RETURN_IF_ERROR(ForEachGridTrial(experiment.spec(), [&](const v1::Trial& grid_trial) {
      store::InsertSearch(sql_, id, grid_trial);
      AdvanceSearch({id, grid_trial.number()}, /*point_ended=*/false);
      return absl::OkStatus();
    }));
    FinishExperimentIfDone(id);
  } else {
    for (const v1::Trial& trial : trials) store::AddTrial(sql_, id, trial);
  }
  store::AssignQueuePosition(sql_, id);
  effects_.has_queued_work = true;
  return id;
}

absl::Status Lifecycle::Cancel(int64_t experiment) {
  RETURN_IF_ERROR(store::GetExperimentState(sql_, experiment).status());
  for (const int64_t number : store::ListUnfinishedTrials(sql_, experiment, kMaxTrials)) {
    EndAttempt({experiment, number}, store::kCancelled, v1::STATE_CANCELLED);
  }
  return absl::OkStatus();
}

absl::Status Lifecycle::Retry(int64_t experiment) {
  RETURN_IF_ERROR(store::GetExperimentState(sql_, experiment).status());
  for (const int64_t number : store::ResetFailedTrials(sql_, experiment)) {
    const v1::Spec spec = store::GetTrialSpec(sql_, {experiment, number});
    RETURN_IF_ERROR(store::RegisterInputs(sql_, experiment, spec));
    store::SetTrialRequirements(sql_, {experiment, number}, GetRequirements(spec));
    store::ReopenExperiment(sql_, experiment);
    SetState({experiment, number}, v1::STATE_QUEUED);
    effects_.has_queued_work = true;
  }
  store::AssignQueuePosition(sql_, experiment);
  return absl::OkStatus();
}

absl::Status Lifecycle::Delete(int64_t experiment) {
  ASSIGN_OR_RETURN(const v1::State state, store::GetExperimentState(sql_, experiment));
  if (state <= v1::STATE_RUNNING)
    return absl::FailedPreconditionError(
        absl::StrCat("experiment ", experiment, " is unfinished; cancel it first"));
  if (const int64_t other = store::FindDependentExperiment(sql_, experiment)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "experiment ", other, " starts from the weights of experiment ", experiment, ", and is unfinished"));
  }
  store::DeleteUnsharedData(sql_, experiment);
  store::DeleteExperiment(sql_, experiment);
  return absl::OkStatus();
}

bool Lifecycle::SkipIfSearchTimedOut(const TrialKey& trial) {
  const std::optional<v1::SearchPoint> point = store::FindPoint(sql_, trial);
  if (!point ||
      !store::GetExperiment(sql_, trial.experiment).value().spec().sweep().search().has_max_seconds())
    return false;
  AdvanceSearch({trial.experiment, point->search()}, /*point_ended=*/false);
  if (store::GetTrial(sql_, trial).value().state() == v1::STATE_QUEUED) return false;
  store::AssignQueuePosition(sql_, trial.experiment);
  FinishExperimentIfDone(trial.experiment);
  return true;
}

v1::Lease Lifecycle::StartAttempt(const TrialKey& trial, const v1::Worker& worker) {
  const store::Attempt attempt = store::OpenAttempt(sql_, trial, worker.name());
  SetState(trial, v1::STATE_RUNNING);
  store::MarkExperimentRunning(sql_, trial.experiment);
  RecordLog(attempt, absl::StrCat("Started by ", worker.name(), " on ", worker.host()));

  v1::Lease lease;
  lease.set_attempt_id(attempt.id);
  lease.set_trial(FormatTrialName(trial));
  *lease.mutable_spec() = store::GetTrialSpec(sql_, trial);
  // A later version may have queued a trial of a kind that this one does not know.
  if (const Kind* kind = FindKind(lease.spec());
      kind != nullptr && kind->correction == Correction::kBonferroni)
    lease.set_trials(store::CountGridTrials(sql_, trial.experiment));
  for (store::Input& input : store::ListInputs(sql_, trial, lease.spec()))
    *lease.add_inputs() = std::move(input.artifact);
  if (const std::optional<v1::SearchPoint> point = store::FindPoint(sql_, trial)) {
    *lease.mutable_search_task() = Searcher(sql_, {trial.experiment, point->search()}).MakeTask(trial.number);
    AdvanceSearch({trial.experiment, point->search()}, /*point_ended=*/false);
    effects_.has_queued_work = true;
  }
  store::AssignQueuePosition(sql_, trial.experiment);
  return lease;
}

void Lifecycle::FailUnrunnableTrials(std::span<const v1::Worker> workers) {
  // Repeats until nothing fails, because failing a trial exposes the next one with the same requirements.
  for (bool failed = !workers.empty(); std::exchange(failed, false);) {
    for (const store::QueueHead& head : store::ListQueueHeads(sql_)) {
      if (std::ranges::any_of(workers, [&](const v1::Worker& worker) {
            return FindUnmetRequirement(worker, head.requirements).empty();
          }))
        continue;
      FailTrial(head.trial, store::kFailed,
                "no worker on this machine has " + FindUnmetRequirement(workers[0], head.requirements));
      failed = true;
    }
  }
}

absl::StatusOr<store::Attempt> Lifecycle::GetLeasedAttempt(int64_t attempt_id, const std::string& worker) {
  std::optional<store::Attempt> attempt = store::FindOpenAttempt(sql_, attempt_id);
  if (!attempt || attempt->worker != worker)
    return absl::AbortedError("the attempt was cancelled, or its lease was lost");
  return *std::move(attempt);
}

absl::StatusOr<bool> Lifecycle::Report(const store::Attempt& attempt,
                                       const v1::ReportAttemptRequest& request) {
  if (request.offset() < 0 || request.offset() > attempt.report_count) {
    return absl::InvalidArgumentError(
        absl::StrCat("offset ", request.offset(), " leaves a gap after ", attempt.report_count, " reports"));
  }
  for (int64_t i = attempt.report_count - request.offset(); i < request.reports_size(); ++i) {
    ASSIGN_OR_RETURN(const bool is_open,
                     ApplyReport(attempt, request.worker(), request.reports(static_cast<int>(i))));
    if (!is_open) return false;
  }
  // A heartbeat with no new report writes nothing, so its commit does not wait for the disk.
  if (const int64_t stored = request.offset() + request.reports_size(); stored > attempt.report_count) {
    store::SetReportCount(sql_, attempt.id, stored);
  }
  return true;
}

absl::StatusOr<bool> Lifecycle::ApplyReport(const store::Attempt& attempt, const v1::Worker& worker,
                                            const v1::Report& report) {
  switch (report.detail_case()) {
    case v1::Report::kMetric: {
      if (report.ByteSizeLong() > kMaxMetricBytes)
        return absl::InvalidArgumentError(
            absl::StrCat("a metric point is too large: the limit is ", kMaxMetricBytes, " bytes"));
      v1::Event event;
      *event.mutable_metric() = report.metric();
      RecordEvent(attempt.trial, attempt.number, std::move(event));
      return true;
    }
    case v1::Report::kLog:
      RecordLog(attempt, report.log());
      return true;
    case v1::Report::kResult:
      RETURN_IF_ERROR(CompleteTrial(attempt.trial, report.result()));
      return false;
    case v1::Report::kFailure:
      RecordLog(attempt, absl::StrCat("Failed: ", report.failure()));
      FailWithoutRetry(attempt.trial, report.failure());
      return false;
    case v1::Report::kTooLarge:
      RecordLog(attempt, absl::StrCat("Too large: ", report.too_large()));
      if (const std::string requirements =
              RequireMoreMemory(store::GetTrialSpec(sql_, attempt.trial), worker);
          worker_registry_.CanAnotherProcessRun(worker.name(), requirements)) {
        store::SetTrialRequirements(sql_, attempt.trial, requirements);
        EndAttempt(attempt.trial, store::kReleased, v1::STATE_QUEUED);
      } else {
        FailWithoutRetry(attempt.trial, report.too_large());
      }
      return false;
    case v1::Report::kCrash:
      RecordLog(attempt, absl::StrCat("Crashed: ", report.crash()));
      effects_.crashed_attempts.push_back(attempt);
      RecordFailedAttempt(attempt, store::kCrashed, EscapeControlCharacters(report.crash(), kMaxTextBytes));
      return false;
    case v1::Report::kFirstStep:
      store::SetFirstStep(sql_, attempt.id, report.first_step());
      // This attempt starts from step 0, so ListMetrics drops all earlier points. Resuming later from the old
      // checkpoint would leave a gap in the curve.
      if (report.first_step() == 0) store::DeleteCheckpoint(sql_, attempt.trial);
      return true;
    case v1::Report::kRelease:
      RecordLog(attempt, "Released by its worker");
      EndAttempt(attempt.trial, store::kReleased, v1::STATE_QUEUED);
      return false;
    case v1::Report::DETAIL_NOT_SET:
      break;
  }
  return absl::InvalidArgumentError("a report is empty, or of a kind that this server does not know");
}

absl::Status Lifecycle::CompleteTrial(const TrialKey& trial, v1::Result result) {
  ASSIGN_OR_RETURN(*result.mutable_spec(), ResolveSpec(result.spec()));
  if (const auto point = store::FindPoint(sql_, trial);
      point && point->outcome() != v1::SearchPoint::OUTCOME_WINNER) {
    ASSIGN_OR_RETURN(result,
                     Searcher(sql_, {trial.experiment, point->search()}).RecordScore(trial.number, result));
  } else {
    // Until all trials have finished, this applies Bonferroni's correction, which Holm's can only relax.
    AssignVerdicts(std::array{&result}, store::CountGridTrials(sql_, trial.experiment));
  }
  store::SetTrialResult(sql_, trial, result);
  store::DeleteCheckpoint(sql_, trial);
  EndAttempt(trial, store::kSucceeded, v1::STATE_SUCCEEDED);
  return absl::OkStatus();
}

void Lifecycle::FailWithoutRetry(const TrialKey& trial, const std::string& error) {
  if (auto point = store::FindPoint(sql_, trial);
      point && point->outcome() != v1::SearchPoint::OUTCOME_WINNER) {
    point->set_outcome(v1::SearchPoint::OUTCOME_INFEASIBLE);
    store::PutPoint(sql_, trial, *point);
    store::DeleteCheckpoint(sql_, trial);
  }
  FailTrial(trial, store::kFailed, EscapeControlCharacters(error, kMaxTextBytes));
}

void Lifecycle::AdvanceSearch(const store::SearchKey& search, bool point_ended) {
  for (const auto& [number, state, reason] : Searcher(sql_, search).Advance(now_, point_ended)) {
    const TrialKey trial = {search.experiment, number};
    RecordLog({.trial = trial, .worker = ""}, state == v1::STATE_FAILED ? "Infeasible: " + reason : reason);
    if (state == v1::STATE_FAILED)
      store::SetTrialError(sql_, trial, EscapeControlCharacters(reason, kMaxTextBytes));
    SetState(trial, state);
    effects_.has_queued_work |= state == v1::STATE_QUEUED;
  }
}

void Lifecycle::ExpireLease(int64_t attempt_id) {
  const std::optional<store::Attempt> attempt = store::FindOpenAttempt(sql_, attempt_id);
  if (!attempt) return;
  RecordLog(*attempt, absl::StrCat("Lost contact with ", attempt->worker));
  RecordFailedAttempt(*attempt, store::kLost, "its worker was lost");
}

void Lifecycle::RecordFailedAttempt(const store::Attempt& attempt, std::string_view outcome,
                                    const std::string& cause) {
  const std::string crashed_on = outcome == store::kCrashed ? GetWorkerProcessId(attempt.worker) : "";
  if (store::IncrementFailureCount(sql_, attempt.trial, crashed_on) < kMaxConsecutiveFailures) {
    EndAttempt(attempt.trial, outcome, v1::STATE_QUEUED);
  } else {
    FailTrial(attempt.trial, outcome,
              absl::StrCat(kMaxConsecutiveFailures,
                           " consecutive attempts failed without a new checkpoint; last error: ", cause));
  }
}

void Lifecycle::FailTrial(const TrialKey& trial, std::string_view outcome, const std::string& error) {
  store::SetTrialError(sql_, trial, error);
  EndAttempt(trial, outcome, v1::STATE_FAILED);
}

void Lifecycle::EndAttempt(const TrialKey& trial, std::string_view outcome, v1::State next_state) {
  store::EndAttempt(sql_, trial, outcome);
  SetState(trial, next_state);
  effects_.has_queued_work |= next_state == v1::STATE_QUEUED;
  const std::optional<v1::SearchPoint> point = store::FindPoint(sql_, trial);
  if (point && next_state == v1::STATE_CANCELLED) {
    store::UpdateSearchElapsedTime(sql_, {trial.experiment, point->search()}, now_);
  } else if (point) {
    AdvanceSearch({trial.experiment, point->search()}, /*point_ended=*/next_state != v1::STATE_QUEUED);
    effects_.has_queued_work = true;
  }
  if (point || next_state == v1::STATE_QUEUED || outcome == store::kFailed)
    store::AssignQueuePosition(sql_, trial.experiment);
  FinishExperimentIfDone(trial.experiment);
}

void Lifecycle::SetState(const TrialKey& trial, v1::State state) {
  v1::Event event;
  event.set_state(state);
  RecordEvent(trial, store::SetTrialState(sql_, trial, state), std::move(event));
}

void Lifecycle::FinishExperimentIfDone(int64_t experiment) {
  if (!store::ListUnfinishedTrials(sql_, experiment, 1).empty()) return;
  const std::vector<v1::Trial> trials = store::ListTrials(sql_, experiment, 0, kMaxTrials);
  const v1::Spec spec = store::GetExperiment(sql_, experiment).value().spec();
  std::vector<v1::Trial> grid_trials = ListGridTrials(spec, trials);
  store::EndExperiment(sql_, experiment, AggregateResults(spec, trials, grid_trials), now_);
  for (const v1::Trial& grid_trial : grid_trials) {
    if (grid_trial.has_result())
      store::SetTrialResult(sql_, {experiment, grid_trial.number()}, grid_trial.result());
  }
}

void Lifecycle::RecordLog(const store::Attempt& attempt, std::string_view line) {
  v1::Event event;
  event.set_log(EscapeControlCharacters(line, kMaxTextBytes));
  RecordEvent(attempt.trial, attempt.number, std::move(event));
}

void Lifecycle::RecordEvent(const TrialKey& trial, int64_t attempt, v1::Event event) {
  event.set_trial(trial.number);
  event.set_attempt(attempt);
  *event.mutable_create_time() =
      google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(now_));
  const auto [last, is_new] = effects_.last_sequences.try_emplace(trial.experiment);
  if (is_new) last->second = store::GetLastSequence(sql_, trial.experiment);
  event.set_sequence(++last->second);
  store::InsertEvent(sql_, trial.experiment, event);
}

}  // namespace discern
