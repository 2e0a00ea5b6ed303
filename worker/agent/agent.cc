#include "worker/agent/agent.h"

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/interrupt.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/plugin/load.h"
#include "common/planning/warm_start.h"
#include "worker/agent/child.h"
#include "worker/agent/coordinator_client.h"

namespace discern {
namespace {

// Short, because heartbeats also carry the reports, and their responses are how a cancellation arrives.
constexpr absl::Duration kMaxHeartbeatInterval = absl::Milliseconds(500);
constexpr absl::Duration kStopPollInterval = absl::Milliseconds(200);

// Returns whether `status` means that the lease is lost (ABORTED) or the grace period has passed (CANCELLED).
bool IsAttemptOver(const absl::Status& status) {
  return absl::IsAborted(status) || absl::IsCancelled(status);
}

v1::Report MakeLogReport(std::string_view text, const absl::Status& cause) {
  v1::Report report;
  report.set_log(absl::StrCat(text, ": ", cause.message()));
  return report;
}

// Runs one attempt: downloads its inputs, supervises its child process, and forwards the child's output to
// the server.
class AttemptRunner {
 public:
  AttemptRunner(const Channel& channel, const AgentOptions& options, const v1::Lease& lease, Child& child,
                const std::stop_token& stop)
      : options_(options),
        lease_(lease),
        child_(child),
        stop_(stop),
        coordinator_(channel, options.worker, cancel_calls_.get_token(), lease.attempt_id(), options.plugins),
        grace_period_timer_([this](const std::stop_token& done) { CancelAfterGracePeriod(done); }) {}

  // Returns OK once the server has the attempt's outcome.
  absl::Status Run() {
    v1::Report outcome;
    if (absl::Status started = StartTrial(); IsAttemptOver(started)) {
      return started;
    } else if (!started.ok()) {
      const std::string error = absl::StrCat("could not fetch the trial's input: ", started.message());
      // A corrupt input on the server would fail every attempt. Other errors may be specific to this worker.
      if (absl::IsDataLoss(started)) {
        outcome.set_failure(error);
      } else {
        outcome.set_crash(error);
      }
    } else {
      ASSIGN_OR_RETURN(outcome, SuperviseChild());
    }
    RETURN_IF_ERROR(coordinator_.AddReport(std::move(outcome)));
    return coordinator_.FlushReports();
  }

 private:
  // Cancels the calls to the server once the grace period after `stop_` has passed. Returns early after
  // `done`.
  void CancelAfterGracePeriod(const std::stop_token& done) {
    while (!stop_.stop_requested() && SleepUnlessStopped(done, kStopPollInterval)) {
    }
    if (SleepUnlessStopped(done, options_.shutdown_grace_period)) cancel_calls_.request_stop();
  }

  // Downloads the lease's inputs, and sends the assignment to the child.
  absl::Status StartTrial() {
    v1::Assignment assignment;
    *assignment.mutable_spec() = lease_.spec();
    assignment.set_checkpoint_seconds(lease_.checkpoint_seconds());
    assignment.set_trial_count(lease_.trials());
    if (lease_.has_search_task()) *assignment.mutable_search_task() = lease_.search_task();
    for (const v1::Artifact& input : lease_.inputs()) {
      // An uploaded file is named by its checksum.
      if (input.name() == input.sha256()) {
        const auto fetch = [&](const std::filesystem::path& directory) {
          return coordinator_.DownloadToFile(input, [&] { return ScratchFile::Create(directory); });
        };
        ASSIGN_OR_RETURN(uploads_.emplace_back(), options_.uploads->Get(input, fetch));
        (*assignment.mutable_upload_paths())[input.sha256()] = uploads_.back()->path();
        continue;
      }
      if (input.name() == kCheckpointInput) {
        RETURN_IF_ERROR(FetchCheckpoint(input, assignment));
        continue;
      }
      ASSIGN_OR_RETURN((*assignment.mutable_inputs())[input.name()], coordinator_.Download(input));
    }
    child_.Run(std::move(assignment));
    return absl::OkStatus();
  }

  // Sets the assignment's `checkpoint_path`, unless the server's copy is damaged.
  absl::Status FetchCheckpoint(const v1::Artifact& input, v1::Assignment& assignment) {
    absl::StatusOr<ScratchFile> file = coordinator_.DownloadToFile(input, ScratchFile::CreateInMemory);
    if (absl::IsDataLoss(file.status()))
      return coordinator_.AddReport(MakeLogReport("Starting again without the checkpoint", file.status()));
    RETURN_IF_ERROR(file.status());
    assignment.set_checkpoint_path(checkpoint_.emplace(*std::move(file)).path());
    return absl::OkStatus();
  }

  // Forwards the child's updates until it ends, stalls, or overruns its half of the grace period. Returns the
  // report that ends the attempt. Time is counted in heartbeat intervals, so that a server outage or a
  // suspended job does not count as a stall.
  absl::StatusOr<v1::Report> SuperviseChild() {
    const absl::Duration heartbeat_interval = std::min(
        kMaxHeartbeatInterval,
        (absl::Seconds(lease_.duration().seconds()) + absl::Nanoseconds(lease_.duration().nanos())) / 4);
    v1::Report outcome;
    for (absl::Duration stall_time, time_since_stop; stall_time < options_.stall_timeout;) {
      if (stop_.stop_requested()) {
        child_.RequestStop();
        time_since_stop += heartbeat_interval;
      }
      Child::Update update = child_.WaitForUpdate(heartbeat_interval);
      RETURN_IF_ERROR(ForwardUpdate(update));
      if (update.outcome)
        return update.crashed_by_itself ? MakeCrashReport(update.outcome->crash())
                                        : *std::move(update.outcome);
      if (time_since_stop > options_.shutdown_grace_period / 2) {
        outcome.mutable_release();
        return outcome;
      }
      RETURN_IF_ERROR(coordinator_.FlushReports());
      stall_time = update.made_progress ? absl::ZeroDuration() : stall_time + heartbeat_interval;
    }
    return MakeCrashReport("the trial's process hung: it made no progress for " +
                           absl::FormatDuration(options_.stall_timeout));
  }

  // Returns a crash report with `message`, or a failure report if the trial uses plug-ins. A faulty plug-in
  // would crash on any worker, so its trial is not retried and the crash does not count against this worker.
  v1::Report MakeCrashReport(const std::string& message) const {
    v1::Report outcome;
    const auto& plugins = lease_.spec().plugins();
    const auto append_plugin = [](std::string* out, const v1::Plugin& plugin) {
      *out += DescribePlugin(plugin);
    };
    if (plugins.empty()) {
      outcome.set_crash(message);
    } else {
      outcome.set_failure(
          absl::StrCat("with ", absl::StrJoin(plugins, " and ", append_plugin), " loaded, ", message));
    }
    return outcome;
  }

  // Sends the reports, checkpoint and files of `update` to the server. Replaces its outcome with a failure if
  // a file cannot be stored.
  absl::Status ForwardUpdate(Child::Update& update) {
    for (v1::Report& report : update.reports) RETURN_IF_ERROR(coordinator_.AddReport(std::move(report)));
    if (!update.checkpoint.empty() && !(update.outcome && update.outcome->has_result())) {
      // The reports are stored first, because an attempt that resumes from this checkpoint will not repeat
      // them.
      RETURN_IF_ERROR(coordinator_.FlushReports());
      absl::Status uploaded = coordinator_.UploadCheckpoint(update.checkpoint, update.checkpoint_sha256);
      if (IsAttemptOver(uploaded)) return uploaded;
      if (!uploaded.ok())
        RETURN_IF_ERROR(coordinator_.AddReport(MakeLogReport("Could not store a checkpoint", uploaded)));
    }
    for (const v1::ChildMessage::File& file : update.files) {
      absl::Status uploaded = coordinator_.UploadArtifact(file.name(), file.content());
      if (IsAttemptOver(uploaded)) return uploaded;
      if (!uploaded.ok())
        update.outcome.emplace().set_failure(
            absl::StrCat("the server could not store ", file.name(), ": ", uploaded.message()));
    }
    return absl::OkStatus();
  }

  const AgentOptions& options_;
  const v1::Lease& lease_;
  Child& child_;
  const std::stop_token stop_;
  std::stop_source cancel_calls_;
  CoordinatorClient coordinator_;
  // These two keep the child's input files alive.
  std::vector<std::shared_ptr<const ScratchFile>> uploads_;
  std::optional<ScratchFile> checkpoint_;
  std::jthread grace_period_timer_;
};

}  // namespace

absl::Status RunAgent(const Channel& channel, const AgentOptions& options, const std::stop_token& stop,
                      absl::FunctionRef<void(bool)> on_busy) {
  while (!stop.stop_requested()) {
    // The child starts before the lease, and loads LibTorch while the agent waits.
    ASSIGN_OR_RETURN(std::unique_ptr<Child> child, Child::Start(options.child_command));
    const absl::StatusOr<v1::LeaseTrialResponse> response =
        CoordinatorClient(channel, options.worker, stop, /*attempt_id=*/0, options.plugins).WaitForLease();
    if (!response.ok()) return absl::IsCancelled(response.status()) ? absl::OkStatus() : response.status();
    if (response->drained()) {
      LOG(INFO) << options.worker.name() << " is drained";
      break;
    }
    if (!child->IsRunning()) {
      ASSIGN_OR_RETURN(child, Child::Start(options.child_command));
    }

    const std::string trial = EscapeControlCharacters(response->lease().trial());
    LOG(INFO) << "Running " << trial;
    on_busy(true);
    const absl::Status status = AttemptRunner(channel, options, response->lease(), *child, stop).Run();
    on_busy(false);
    LOG(INFO) << "Stopped running " << trial << (status.ok() ? "" : ": ")
              << EscapeControlCharacters(status.message());
  }
  return absl::OkStatus();
}

}  // namespace discern
