// The queue of trials, their scheduling requirements and failure counts, and the drained worker processes.
//
// Column names: `needs` holds the requirements, `turn` the queue position, and `strikes` the number of
// consecutive failed attempts.
#pragma once

#include <string>
#include <vector>

#include "common/schema/resource_name.h"
#include "server/store/sql.h"

namespace discern::store {

// The first queued trial among those that have the same requirements.
struct QueueHead {
  std::string requirements;
  int64_t priority;
  // Among trials of equal priority, the lowest runs first.
  int64_t queue_position;
  TrialKey trial;
  // The worker process on which the trial last crashed, if it has more than one consecutive failure, or else
  // "".
  std::string excluded_process;
};

// Returns one head for each distinct set of requirements, in scheduling order. Skips the trials whose
// `excluded_process` is `process`.
std::vector<QueueHead> ListQueueHeads(Sql& sql, const std::string& process = "");

// Gives the experiment's first queued trial a position at the back of the queue, unless it has a position.
// The other trials have INT64_MAX, so experiments of equal priority alternate. Call it whenever the
// experiment's first queued trial may have changed.
void AssignQueuePosition(Sql& sql, int64_t experiment);

// Requirements have the format of GetRequirements.
std::string GetTrialRequirements(Sql& sql, const TrialKey& trial);
void SetTrialRequirements(Sql& sql, const TrialKey& trial, const std::string& requirements);

// Counts an attempt that was lost or crashed, and returns the trial's number of consecutive failures.
// `crashed_on` is the worker process of a crash, or "" for a lost attempt.
int64_t IncrementFailureCount(Sql& sql, const TrialKey& trial, const std::string& crashed_on);
void ResetFailureCount(Sql& sql, const TrialKey& trial);

// A drained worker process receives no further trial.
void MarkDrained(Sql& sql, const std::string& process);
std::vector<std::string> ListDrained(Sql& sql);

}  // namespace discern::store
