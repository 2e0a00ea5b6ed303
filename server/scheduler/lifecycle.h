#pragma once

#include <map>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "discern/v1/worker_service.pb.h"
#include "server/scheduler/worker_registry.h"
#include "server/store/attempts.h"
#include "server/store/searches.h"

namespace discern {

// A trial fails after this many consecutive attempts were lost or crashed without storing a checkpoint,
// because the trial itself may be the cause.
inline constexpr int kMaxConsecutiveFailures = 5;

// The state transitions of trials and experiments. An instance lives within one database write, which is
// rolled back if a method returns an error.
class Lifecycle {
 public:
  // What the scheduler must act on once the write is committed.
  struct CommitEffects {
    // For each experiment with new events, by id: the sequence number of its last event.
    std::map<int64_t, int64_t> last_sequences;
    std::vector<store::Attempt> crashed_attempts;
    // Whether a trial may have become available to a waiting worker.
    bool has_queued_work = false;
  };

  Lifecycle(Sql& sql, const WorkerRegistry& worker_registry, absl::Time now, CommitEffects& effects)
      : sql_(sql), worker_registry_(worker_registry), now_(now), effects_(effects) {}

  // Inserts and queues an experiment, whose `trials` come from PlanTrials, and returns its id. If
  // `request_id` has been used before, only returns the id of that experiment.
  absl::StatusOr<int64_t> Submit(const v1::Experiment& experiment, std::span<const v1::Trial> trials,
                                 const std::string& request_id);
  // Cancels the unfinished trials. This and the next two return NOT_FOUND for an unknown `experiment`.
  absl::Status Cancel(int64_t experiment);
  // Requeues the failed and cancelled trials.
  absl::Status Retry(int64_t experiment);
  // Returns FAILED_PRECONDITION if the experiment, or one that starts from its weights, is unfinished.
  absl::Status Delete(int64_t experiment);

  // If the queued `trial` is a point of a search that has exceeded `max_seconds`, cancels it. Returns whether
  // it left the queue.
  bool SkipIfSearchTimedOut(const TrialKey& trial);
  // Leases the queued `trial` to `worker`. The caller sets the lease's `duration` and `checkpoint_seconds`.
  v1::Lease StartAttempt(const TrialKey& trial, const v1::Worker& worker);
  // Fails every queued trial whose requirements none of `workers` meets. Does nothing if `workers` is empty.
  void FailUnrunnableTrials(std::span<const v1::Worker> workers);
  // Returns ABORTED unless the attempt is open and leased to `worker`.
  absl::StatusOr<store::Attempt> GetLeasedAttempt(int64_t attempt_id, const std::string& worker);
  // Applies the reports of `request` that are not stored yet. Returns whether the attempt is still open.
  absl::StatusOr<bool> Report(const store::Attempt& attempt, const v1::ReportAttemptRequest& request);
  // Ends an attempt as lost, unless it has already ended.
  void ExpireLease(int64_t attempt_id);

  Sql& sql() { return sql_; }

 private:
  // Returns whether the attempt is still open.
  absl::StatusOr<bool> ApplyReport(const store::Attempt& attempt, const v1::Worker& worker,
                                   const v1::Report& report);
  // Ends a lost or crashed attempt. Requeues its trial, or fails it after kMaxConsecutiveFailures.
  void RecordFailedAttempt(const store::Attempt& attempt, std::string_view outcome, const std::string& cause);
  void FailTrial(const TrialKey& trial, std::string_view outcome, const std::string& error);
  // Ends the trial's open attempt, if any, and moves the trial to `next_state`. Then updates its search, the
  // queue and its experiment.
  void EndAttempt(const TrialKey& trial, std::string_view outcome, v1::State next_state);
  // Stores `result` and marks the trial as succeeded.
  absl::Status CompleteTrial(const TrialKey& trial, v1::Result result);
  // Fails a trial with an error that another attempt would repeat. A search point becomes infeasible.
  void FailWithoutRetry(const TrialKey& trial, const std::string& error);
  // Calls Searcher::Advance, and applies and logs its state transitions.
  void AdvanceSearch(const store::SearchKey& search, bool point_ended);
  void SetState(const TrialKey& trial, v1::State state);
  // Once no trial is queued or running, stores the experiment's final state, result and verdicts.
  void FinishExperimentIfDone(int64_t experiment);
  void RecordLog(const store::Attempt& attempt, std::string_view line);
  // Appends `event` to the experiment's history. `attempt` is the attempt's number within `trial`.
  void RecordEvent(const TrialKey& trial, int64_t attempt, v1::Event event);

  Sql& sql_;
  const WorkerRegistry& worker_registry_;
  const absl::Time now_;
  CommitEffects& effects_;
};

}  // namespace discern
