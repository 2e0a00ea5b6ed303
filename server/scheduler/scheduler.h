#pragma once

#include <map>
#include <memory>

#include "common/base/mutex.h"
#include "discern/v1/experiment_service.pb.h"
#include "server/scheduler/dispatcher.h"
#include "server/scheduler/lifecycle.h"
#include "server/scheduler/watchers.h"
#include "server/scheduler/worker_registry.h"
#include "server/store/database.h"
#include "server/store/queue.h"

namespace discern {

inline constexpr int kMaxReportsPerCall = 10'000;
// The rate limit of one attempt: a token bucket that holds kReportBurstSeconds of this rate.
inline constexpr double kMaxReportsPerSecond = 2000;
inline constexpr double kReportBurstSeconds = 10;

// The trial queue and its leases. Every change is on disk before its call returns. Thread-safe.
//
// Leases expire only through Tick, so time during which the server was suspended or down does not count.
// After a restart, each open attempt gets a full lease period to report again.
class Scheduler {
 public:
  struct Options {
    // The time with no heartbeat after which an attempt is lost.
    absl::Duration lease = absl::Seconds(20);
    // The training time between checkpoints.
    double checkpoint_seconds = 60;
    // Whether more workers may connect later. If false, a trial that no connected worker can run fails, and
    // workers are never paused.
    bool expects_more_workers = true;
  };

  static absl::StatusOr<std::unique_ptr<Scheduler>> Create(Database& database, const Options& options);

  // Validates the experiment's spec, queues its trials, and returns its id. Sets a random seed if the spec
  // has none.
  absl::StatusOr<int64_t> Submit(const v1::CreateExperimentRequest& request);
  // See Lifecycle::Delete. Repeating a request with the same `request_id` succeeds.
  absl::Status Delete(const v1::DeleteExperimentRequest& request);
  // Runs `change` in a database write. After the commit, applies its CommitEffects.
  absl::Status UpdateLifecycle(absl::FunctionRef<absl::Status(Lifecycle&)> change);
  // Stops leasing trials to every slot of the process of `worker`, which is a resource name.
  absl::Status Drain(const std::string& worker);

  // Responds to `call` asynchronously. If no trial suits the worker, waits up to half a lease period, and at
  // most 5 seconds, for one.
  void Lease(LeaseCall call);
  // Renews the attempt's lease and stores its new reports. Returns ABORTED if the worker does not hold the
  // lease, and RESOURCE_EXHAUSTED if the attempt exceeds its rate limit.
  absl::Status Report(const v1::ReportAttemptRequest& request);
  // Renews the lease and runs `work` in the same write. Returns ABORTED if `worker` does not hold the lease.
  absl::Status WithLease(int64_t attempt_id, const std::string& worker,
                         absl::FunctionRef<absl::Status(Sql&, const store::Attempt&)> work);

  // Advances the scheduler's clock by `time`, and requeues the trials whose leases have expired. Call it
  // several times per lease period.
  absl::Status Tick(absl::Duration time);
  // Fails all current and future Lease calls with UNAVAILABLE.
  void StopLeasing() { dispatcher_.Stop(); }

  WorkerRegistry& worker_registry() { return worker_registry_; }
  Watchers& watchers() { return watchers_; }

 private:
  struct LeaseState {
    absl::Duration time_since_heartbeat;
    // The tokens in the attempt's rate-limit bucket.
    double allowed_reports = kReportBurstSeconds * kMaxReportsPerSecond;
  };

  Scheduler(Database& database, const Options& options);

  // Returns the trial to lease to the worker of `call`, if any. `heads` are the current queue heads, and are
  // refreshed if a timed-out search point is cancelled.
  std::optional<store::QueueHead> SelectTrial(Lifecycle& lifecycle, const LeaseCall& call,
                                              std::vector<store::QueueHead>& heads) const;
  // The dispatcher's AssignFunction.
  absl::Status AssignTrials(std::span<LeaseCall> calls);
  // Resets the lease's timeout, creating its state if needed. Returns whether the rate limit allows
  // `report_count` more reports, and if so deducts them.
  bool RenewLease(int64_t attempt_id, int report_count = 0);
  void EraseLeases(std::span<const int64_t> attempt_ids);

  Database& database_;
  const Options options_;
  Watchers watchers_;
  WorkerRegistry worker_registry_;

  Mutex leases_mutex_;
  // By attempt id.
  std::map<int64_t, LeaseState> leases_ ABSL_GUARDED_BY(leases_mutex_);

  // Declared last, because its thread uses the other members.
  Dispatcher dispatcher_;
};

}  // namespace discern
