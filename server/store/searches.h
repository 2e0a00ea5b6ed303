// The searches and points tables. An experiment has one search for each trial of its grid, and each point of
// a search is a trial.
#pragma once

#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "common/schema/resource_name.h"
#include "discern/v1/resources.pb.h"
#include "server/store/sql.h"

namespace discern::store {

struct SearchKey {
  int64_t experiment = 0;
  // Counts from 1 within the experiment.
  int64_t number = 0;
};

// A search point, with the number, state and attempt count of its trial.
struct Point {
  int64_t trial = 0;
  v1::State state = v1::STATE_QUEUED;
  int64_t attempts = 0;
  v1::SearchPoint point;
};

// `grid_trial` has the search's number, and the parameters and spec that its points are derived from.
void InsertSearch(Sql& sql, int64_t experiment, const v1::Trial& grid_trial);
v1::Trial GetGridTrial(Sql& sql, const SearchKey& search);

// Returns the total time, up to `now`, during which at least one of the search's points was running, and
// stores it. Call it whenever a point starts or stops.
absl::Duration UpdateSearchElapsedTime(Sql& sql, const SearchKey& search, absl::Time now);

// Restarts the timer of each running search at `now`. A server calls it at startup, so that its downtime
// counts against no time limit.
void RestartSearchTimers(Sql& sql, absl::Time now);

void PutPoint(Sql& sql, const TrialKey& trial, const v1::SearchPoint& point);
// Returns std::nullopt if `trial` is not part of a search.
std::optional<v1::SearchPoint> FindPoint(Sql& sql, const TrialKey& trial);
// Returns the search's points, ordered by trial number.
std::vector<Point> ListPoints(Sql& sql, const SearchKey& search);

}  // namespace discern::store
