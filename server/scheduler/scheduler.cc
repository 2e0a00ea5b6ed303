#include "server/scheduler/scheduler.h"

#include <algorithm>
#include <ranges>

#include "common/base/crypto.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/planning/requirements.h"
#include "common/planning/trials.h"
#include "common/schema/metric_names.h"
#include "google/protobuf/util/time_util.h"
#include "server/store/experiments.h"
#include "server/store/inputs.h"
#include "server/store/queue.h"

namespace discern {
namespace {

using google::protobuf::util::TimeUtil;

constexpr size_t kMaxWorkerBytes = 10'000;
constexpr size_t kMaxRequestIdBytes = 64;
constexpr absl::Duration kMaxLongPollTimeout = absl::Seconds(5);

absl::Status CheckWorker(const v1::Worker& worker) {
  if (worker.name().starts_with("workers/") && worker.ByteSizeLong() <= kMaxWorkerBytes)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "worker.name must be \"workers/{id}\", and worker must not exceed 10,000 bytes");
}

absl::Status CheckRequestId(const std::string& request_id) {
  if (request_id.size() <= kMaxRequestIdBytes) return absl::OkStatus();
  return absl::InvalidArgumentError("request_id is longer than 64 characters");
}

std::optional<store::QueueHead> FindFirstRunnable(const std::vector<store::QueueHead>& heads,
                                                  const v1::Worker& worker) {
  const auto head = std::ranges::find_if(heads, [&](const store::QueueHead& queued) {
    return FindUnmetRequirement(worker, queued.requirements).empty();
  });
  return head != heads.end() ? std::optional(*head) : std::nullopt;
}

}  // namespace

Scheduler::Scheduler(Database& database, const Options& options)
    : database_(database),
      options_(options),
      worker_registry_(options.lease, /*pauses_after_crashes=*/options.expects_more_workers),
      // The long-poll timeout is below the lease period, so that an idle worker stays in the registry.
      dispatcher_([this](std::span<LeaseCall> calls) { return AssignTrials(calls); },
                  std::min(kMaxLongPollTimeout, options.lease / 2)) {}

absl::StatusOr<std::unique_ptr<Scheduler>> Scheduler::Create(Database& database, const Options& options) {
  std::unique_ptr<Scheduler> scheduler(new Scheduler(database, options));
  RETURN_IF_ERROR(database.Read([&](Sql& sql) {
    for (const int64_t id : store::ListOpenAttempts(sql)) scheduler->RenewLease(id);
    for (const std::string& process : store::ListDrained(sql))
      scheduler->worker_registry_.RecordDrained(process);
    return absl::OkStatus();
  }));
  // The error is ignored, because a full disk must not keep the server from starting.
  database
      .Write([](Sql& sql) {
        store::RestartSearchTimers(sql, absl::Now());
        return absl::OkStatus();
      })
      .IgnoreError();
  return scheduler;
}

absl::Status Scheduler::UpdateLifecycle(absl::FunctionRef<absl::Status(Lifecycle&)> change) {
  Lifecycle::CommitEffects effects;
  RETURN_IF_ERROR(database_.Write([&](Sql& sql) {
    Lifecycle lifecycle(sql, worker_registry_, absl::Now(), effects);
    return change(lifecycle);
  }));
  // Crashes are recorded first, so that a worker is paused before the requeued trials are leased again.
  for (const store::Attempt& attempt : effects.crashed_attempts)
    worker_registry_.RecordCrash(attempt.worker, FormatTrialName(attempt.trial));
  if (effects.has_queued_work) dispatcher_.NotifyWorkQueued();
  for (const auto& [experiment, sequence] : effects.last_sequences) watchers_.Notify(experiment);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Scheduler::Submit(const v1::CreateExperimentRequest& request) {
  RETURN_IF_ERROR(CheckRequestId(request.request_id()));
  v1::Experiment experiment = request.experiment();
  if (!experiment.spec().has_seed()) experiment.mutable_spec()->set_seed(GenerateRandomSeed());
  const auto find_saved = [&](const std::string& start_from) -> absl::StatusOr<v1::Spec> {
    absl::StatusOr<v1::Spec> saved;
    RETURN_IF_ERROR(
        database_.Read([&](Sql& sql) { return (saved = store::GetSavedSpec(sql, start_from)).status(); }));
    return saved;
  };
  ASSIGN_OR_RETURN(const std::vector<v1::Trial> trials, PlanTrials(experiment.spec(), find_saved));
  int64_t id = 0;
  RETURN_IF_ERROR(UpdateLifecycle([&](Lifecycle& lifecycle) {
    ASSIGN_OR_RETURN(id, lifecycle.Submit(experiment, trials, request.request_id()));
    return absl::OkStatus();
  }));
  return id;
}

absl::Status Scheduler::Delete(const v1::DeleteExperimentRequest& request) {
  RETURN_IF_ERROR(CheckRequestId(request.request_id()));
  ASSIGN_OR_RETURN(const int64_t id, ParseExperimentName(request.name()));
  return UpdateLifecycle([&](Lifecycle& lifecycle) {
    if (store::WasDeletedBy(lifecycle.sql(), id, request.request_id())) return absl::OkStatus();
    RETURN_IF_ERROR(lifecycle.Delete(id));
    store::RecordDeletion(lifecycle.sql(), id, request.request_id());
    return absl::OkStatus();
  });
}

absl::Status Scheduler::Drain(const std::string& worker) {
  if (!worker.starts_with("workers/"))
    return absl::InvalidArgumentError("a worker's name must have the form \"workers/{id}\"");
  const std::string process = GetWorkerProcessId(worker);
  if (!worker_registry_.HasProcess(process))
    return absl::NotFoundError("there is no worker " + QuoteForMessage(worker));
  RETURN_IF_ERROR(database_.Write([&](Sql& sql) {
    store::MarkDrained(sql, process);
    return absl::OkStatus();
  }));
  worker_registry_.RecordDrained(process);
  return absl::OkStatus();
}

void Scheduler::Lease(LeaseCall call) {
  if (const absl::Status checked = CheckWorker(*call.worker); !checked.ok()) return call.respond(checked);
  call.response.set_drained(worker_registry_.GetStanding(call.worker->name()) ==
                            v1::Worker::STANDING_DRAINING);
  if (call.response.drained()) return call.respond(call.response);
  worker_registry_.RecordHeartbeat(*call.worker, "");
  dispatcher_.Add(std::move(call));
}

std::optional<store::QueueHead> Scheduler::SelectTrial(Lifecycle& lifecycle, const LeaseCall& call,
                                                       std::vector<store::QueueHead>& heads) const {
  const v1::Worker& worker = *call.worker;
  std::optional<store::QueueHead> head = FindFirstRunnable(heads, worker);
  while (head && lifecycle.SkipIfSearchTimedOut(head->trial)) {
    heads = store::ListQueueHeads(lifecycle.sql());
    head = FindFirstRunnable(heads, worker);
  }
  if (!head || call.is_cancelled() ||
      worker_registry_.GetStanding(worker.name()) != v1::Worker::STANDING_ACTIVE)
    return std::nullopt;
  // A trial that keeps crashing on this process is left to another, so that one faulty worker cannot use up
  // its kMaxConsecutiveFailures.
  if (head->excluded_process == GetWorkerProcessId(worker.name()) &&
      worker_registry_.CanAnotherProcessRun(worker.name(), head->requirements))
    return FindFirstRunnable(store::ListQueueHeads(lifecycle.sql(), head->excluded_process), worker);
  return head;
}

absl::Status Scheduler::AssignTrials(std::span<LeaseCall> calls) {
  RETURN_IF_ERROR(UpdateLifecycle([&](Lifecycle& lifecycle) {
    std::vector<store::QueueHead> heads = store::ListQueueHeads(lifecycle.sql());
    for (LeaseCall& call : calls) {
      if (heads.empty()) break;
      const std::optional<store::QueueHead> head = SelectTrial(lifecycle, call, heads);
      if (!head) continue;
      *call.response.mutable_lease() = lifecycle.StartAttempt(head->trial, *call.worker);
      heads = store::ListQueueHeads(lifecycle.sql());
    }
    return absl::OkStatus();
  }));
  for (LeaseCall& call : calls) {
    if (!call.response.has_lease()) continue;
    v1::Lease& lease = *call.response.mutable_lease();
    *lease.mutable_duration() = TimeUtil::MicrosecondsToDuration(absl::ToInt64Microseconds(options_.lease));
    lease.set_checkpoint_seconds(options_.checkpoint_seconds);
    RenewLease(lease.attempt_id());
    worker_registry_.RecordHeartbeat(*call.worker, lease.trial());
  }
  return absl::OkStatus();
}

absl::Status Scheduler::Report(const v1::ReportAttemptRequest& request) {
  RETURN_IF_ERROR(CheckWorker(request.worker()));
  if (request.reports_size() > kMaxReportsPerCall)
    return absl::InvalidArgumentError(
        absl::StrCat("a call may have ", FormatCount(kMaxReportsPerCall, "report"), " at most"));
  std::string leased_trial;
  RETURN_IF_ERROR(UpdateLifecycle([&](Lifecycle& lifecycle) {
    ASSIGN_OR_RETURN(const store::Attempt attempt,
                     lifecycle.GetLeasedAttempt(request.attempt_id(), request.worker().name()));
    if (!RenewLease(attempt.id, request.reports_size()))
      return absl::ResourceExhaustedError(
          absl::StrCat("an attempt may send ", FormatCount(kMaxReportsPerSecond, "report"), " a second"));
    ASSIGN_OR_RETURN(const bool is_open, lifecycle.Report(attempt, request));
    if (is_open) leased_trial = FormatTrialName(attempt.trial);
    return absl::OkStatus();
  }));
  if (leased_trial.empty()) EraseLeases(std::array{request.attempt_id()});

  // The training speed in the latest metric point, if there is one.
  std::optional<double> speed;
  for (const v1::Report& report : std::views::reverse(request.reports())) {
    if (report.has_result()) worker_registry_.ClearCrashHistory(request.worker().name());
    if (!speed && report.metric().values().contains(kSamplesPerSecondMetric))
      speed = report.metric().values().at(kSamplesPerSecondMetric);
  }
  worker_registry_.RecordHeartbeat(request.worker(), leased_trial, leased_trial.empty() ? 0 : speed);
  return absl::OkStatus();
}

absl::Status Scheduler::WithLease(int64_t attempt_id, const std::string& worker,
                                  absl::FunctionRef<absl::Status(Sql&, const store::Attempt&)> work) {
  return UpdateLifecycle([&](Lifecycle& lifecycle) {
    ASSIGN_OR_RETURN(const store::Attempt attempt, lifecycle.GetLeasedAttempt(attempt_id, worker));
    RenewLease(attempt_id);
    return work(lifecycle.sql(), attempt);
  });
}

absl::Status Scheduler::Tick(absl::Duration time) {
  worker_registry_.Tick(time);
  std::vector<v1::Worker> local_workers;
  if (!options_.expects_more_workers) {
    for (WorkerRegistry::Entry& entry : worker_registry_.List())
      local_workers.push_back(std::move(entry.worker));
  }
  std::vector<int64_t> expired;
  // Expiry is decided inside the write, so that heartbeats already queued behind a slow disk are applied
  // first.
  RETURN_IF_ERROR(UpdateLifecycle([&](Lifecycle& lifecycle) {
    {
      const MutexLock lock(leases_mutex_);
      for (auto& [id, lease_state] : leases_) {
        lease_state.allowed_reports =
            std::min(lease_state.allowed_reports + kMaxReportsPerSecond * absl::ToDoubleSeconds(time),
                     LeaseState().allowed_reports);
        lease_state.time_since_heartbeat += time;
        if (lease_state.time_since_heartbeat > options_.lease) expired.push_back(id);
      }
    }
    for (const int64_t id : expired) lifecycle.ExpireLease(id);
    lifecycle.FailUnrunnableTrials(local_workers);
    return absl::OkStatus();
  }));
  EraseLeases(expired);
  return absl::OkStatus();
}

bool Scheduler::RenewLease(int64_t attempt_id, int report_count) {
  const MutexLock lock(leases_mutex_);
  LeaseState& lease_state = leases_[attempt_id];
  lease_state.time_since_heartbeat = absl::ZeroDuration();
  if (lease_state.allowed_reports < report_count) return false;
  lease_state.allowed_reports -= report_count;
  return true;
}

void Scheduler::EraseLeases(std::span<const int64_t> attempt_ids) {
  const MutexLock lock(leases_mutex_);
  for (const int64_t id : attempt_ids) leases_.erase(id);
}

}  // namespace discern
