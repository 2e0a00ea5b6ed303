// The attempts table. An attempt is open while it holds its lease.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/schema/resource_name.h"
#include "server/store/sql.h"

namespace discern::store {

struct Attempt {
  int64_t id = 0;
  TrialKey trial;
  // Counts from 1 within the trial.
  int64_t number = 0;
  // The resource name of the worker that leased it.
  std::string worker;
  // The number of its reports that are stored.
  int64_t report_count = 0;
};

// The outcomes of an attempt, as stored in the column `ending` and exported to Prometheus.
inline constexpr std::string_view kSucceeded = "succeeded";
inline constexpr std::string_view kFailed = "failed";
inline constexpr std::string_view kCancelled = "cancelled";
inline constexpr std::string_view kReleased = "released";
inline constexpr std::string_view kLost = "lost";
inline constexpr std::string_view kCrashed = "crashed";

// Inserts the trial's next attempt, leased to `worker`.
Attempt OpenAttempt(Sql& sql, const TrialKey& trial, const std::string& worker);
// Returns std::nullopt if the attempt does not exist or has ended.
std::optional<Attempt> FindOpenAttempt(Sql& sql, int64_t id);
// Returns the ids of all open attempts.
std::vector<int64_t> ListOpenAttempts(Sql& sql);
void SetReportCount(Sql& sql, int64_t id, int64_t report_count);
// Records the number of steps that were already complete when the attempt began to train.
void SetFirstStep(Sql& sql, int64_t id, uint64_t step);
// Ends the trial's open attempt, if it has one. Deletes its artifacts unless `outcome` is kSucceeded.
void EndAttempt(Sql& sql, const TrialKey& trial, std::string_view outcome);
// Returns the number of attempts by outcome, including those of deleted experiments.
std::map<std::string, int64_t> CountAttemptOutcomes(Sql& sql);

}  // namespace discern::store
