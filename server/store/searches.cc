#include "server/store/searches.h"

namespace discern::store {

void InsertSearch(Sql& sql, int64_t experiment, const v1::Trial& grid_trial) {
  sql.Run("INSERT INTO searches (experiment, number, parameters, spec) VALUES (?, ?, ?, ?)", experiment,
          grid_trial.number(), grid_trial.parameters(), grid_trial.spec());
}

v1::Trial GetGridTrial(Sql& sql, const SearchKey& search) {
  v1::Trial grid_trial;
  Cursor row = sql.Query("SELECT parameters, spec FROM searches WHERE experiment = ? AND number = ?",
                         search.experiment, search.number);
  if (!row.Next())
    throw SQLite::Exception("the database has a search point whose row in `searches` is missing");
  row.Parse(0, *grid_trial.mutable_parameters());
  row.Parse(1, *grid_trial.mutable_spec());
  return grid_trial;
}

absl::Duration UpdateSearchElapsedTime(Sql& sql, const SearchKey& search, absl::Time now) {
  return absl::Microseconds(
      sql.Run("UPDATE searches SET spent = spent + max(0, ?3 - coalesce(busy_since, ?3)), busy_since = "
              "(SELECT ?3 FROM attempts CROSS JOIN points USING (experiment, trial) "
              "WHERE experiment = ?1 AND ending IS NULL AND search = ?2) "
              "WHERE experiment = ?1 AND number = ?2 RETURNING spent",
              search.experiment, search.number, absl::ToUnixMicros(now)));
}

void RestartSearchTimers(Sql& sql, absl::Time now) {
  sql.Run("UPDATE searches SET busy_since = ? WHERE busy_since IS NOT NULL", absl::ToUnixMicros(now));
}

void PutPoint(Sql& sql, const TrialKey& trial, const v1::SearchPoint& point) {
  sql.Run("INSERT OR REPLACE INTO points (experiment, trial, search, outcome, point) VALUES (?, ?, ?, ?, ?)",
          trial.experiment, trial.number, point.search(), point.outcome(), point);
}

std::optional<v1::SearchPoint> FindPoint(Sql& sql, const TrialKey& trial) {
  Cursor row = sql.Query("SELECT point FROM points WHERE experiment = ? AND trial = ?", trial.experiment,
                         trial.number);
  std::optional<v1::SearchPoint> point;
  if (row.Next()) row.Parse(0, point.emplace());
  return point;
}

std::vector<Point> ListPoints(Sql& sql, const SearchKey& search) {
  std::vector<Point> points;
  for (Cursor row = sql.Query("SELECT trial, state, attempts, point FROM points INDEXED BY points_of_search "
                              "CROSS JOIN trials ON trials.experiment = points.experiment AND number = trial "
                              "WHERE points.experiment = ? AND search = ? ORDER BY trial",
                              search.experiment, search.number);
       row.Next();) {
    points.push_back({row.GetInteger(0), static_cast<v1::State>(row.GetInteger(1)), row.GetInteger(2), {}});
    row.Parse(3, points.back().point);
  }
  return points;
}

}  // namespace discern::store
