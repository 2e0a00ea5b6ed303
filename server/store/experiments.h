// The experiments and trials tables. States are stored as the numbers of v1::State, so `state <= 2` in a
// query means queued or running. State 0 marks an experiment that is deleted but not yet purged.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/schema/resource_name.h"
#include "discern/v1/resources.pb.h"
#include "server/store/sql.h"

namespace discern::store {

// Inserts a queued experiment with no trials, and returns its id.
int64_t InsertExperiment(Sql& sql, const v1::Experiment& experiment, const std::string& request_id,
                         absl::Time now);
// Queues the experiment's next trial, with the parameters and spec of `trial`. Returns its number.
int64_t AddTrial(Sql& sql, int64_t experiment, const v1::Trial& trial);
// Replaces the parameters, spec and requirements of a trial that has not started with those of `other`.
void ReplaceTrial(Sql& sql, const TrialKey& trial, const v1::Trial& other);
// Returns the id of the experiment that was created with `request_id`, or 0.
int64_t FindExperimentByRequestId(Sql& sql, const std::string& request_id);

// Both return NOT_FOUND for an unknown `id`. GetExperiment leaves `trials` empty.
absl::StatusOr<v1::Experiment> GetExperiment(Sql& sql, int64_t id);
absl::StatusOr<v1::State> GetExperimentState(Sql& sql, int64_t id);
// Returns Unix microseconds, or 0 for an unknown `id`. The time distinguishes experiments that have the same
// id in two databases.
int64_t GetCreateTime(Sql& sql, int64_t id);
// Returns whether to list an experiment, and may modify it.
using ExperimentFilter = absl::FunctionRef<bool(v1::Experiment&)>;
// Returns up to `limit` experiments that pass `filter` and have an id below `before`, newest first.
std::vector<v1::Experiment> ListExperiments(Sql& sql, int64_t before, int64_t limit, ExperimentFilter filter);

// Marks the experiment as deleted, and deletes its trials and searches. Its events, which may number
// millions, are left to PurgeDeleted.
void DeleteExperiment(Sql& sql, int64_t id);
// These two make a deletion idempotent. An empty `request_id` is not recorded, and so matches no deletion.
void RecordDeletion(Sql& sql, int64_t id, const std::string& request_id);
bool WasDeletedBy(Sql& sql, int64_t id, const std::string& request_id);
// Deletes a batch of one deleted experiment's events, and its row with the last batch. Returns false if there
// was nothing to purge.
bool PurgeDeleted(Sql& sql);

// Does nothing unless the experiment is queued.
void MarkExperimentRunning(Sql& sql, int64_t id);
// Stores the state, result and error of `ended`.
void EndExperiment(Sql& sql, int64_t id, const v1::Experiment& ended, absl::Time now);
// Returns a finished experiment to the queued state, and clears its result, error and end time.
void ReopenExperiment(Sql& sql, int64_t id);

// Returns up to `limit` trials whose number is above `after`, in order, with their artifacts.
std::vector<v1::Trial> ListTrials(Sql& sql, int64_t experiment, int64_t after, int64_t limit);
absl::StatusOr<v1::Trial> GetTrial(Sql& sql, const TrialKey& trial);
v1::Spec GetTrialSpec(Sql& sql, const TrialKey& trial);
// Returns the number of trials that will have a verdict: one for each search, or all trials if there is no
// search.
int64_t CountGridTrials(Sql& sql, int64_t experiment);

// Counts over all experiments. `state` is STATE_QUEUED or STATE_RUNNING.
int64_t CountUnfinishedTrials(Sql& sql, v1::State state);
// Returns the numbers of up to `limit` queued or running trials.
std::vector<int64_t> ListUnfinishedTrials(Sql& sql, int64_t experiment, int64_t limit);
bool HasUnfinishedTrials(Sql& sql);

// Clears the error, failure count and queue position of each failed or cancelled trial, and returns their
// numbers. Of a search that has a winner, only the winner qualifies; of another search, only the points with
// no outcome.
std::vector<int64_t> ResetFailedTrials(Sql& sql, int64_t experiment);

// Sets the state, and returns the trial's attempt count.
int64_t SetTrialState(Sql& sql, const TrialKey& trial, v1::State state);
void SetTrialResult(Sql& sql, const TrialKey& trial, const v1::Result& result);
void SetTrialError(Sql& sql, const TrialKey& trial, const std::string& error);

}  // namespace discern::store
