#include "server/store/attempts.h"

namespace discern::store {

Attempt OpenAttempt(Sql& sql, const TrialKey& trial, const std::string& worker) {
  const int64_t number = sql.Run(
      "UPDATE trials SET attempts = attempts + 1 WHERE experiment = ? AND number = ? RETURNING attempts",
      trial.experiment, trial.number);
  const int64_t id =
      sql.Run("INSERT INTO attempts (experiment, trial, number, worker) VALUES (?, ?, ?, ?) RETURNING id",
              trial.experiment, trial.number, number, worker);
  return {id, trial, number, worker, 0};
}

std::optional<Attempt> FindOpenAttempt(Sql& sql, int64_t id) {
  Cursor row = sql.Query(
      "SELECT experiment, trial, number, worker, reports FROM attempts WHERE id = ? AND ending IS NULL", id);
  if (!row.Next()) return std::nullopt;
  return Attempt{
      id, {row.GetInteger(0), row.GetInteger(1)}, row.GetInteger(2), row.GetText(3), row.GetInteger(4)};
}

std::vector<int64_t> ListOpenAttempts(Sql& sql) {
  std::vector<int64_t> ids;
  for (Cursor row = sql.Query("SELECT id FROM attempts WHERE ending IS NULL"); row.Next();)
    ids.push_back(row.GetInteger(0));
  return ids;
}

void SetReportCount(Sql& sql, int64_t id, int64_t report_count) {
  sql.Run("UPDATE attempts SET reports = ? WHERE id = ?", report_count, id);
}

void SetFirstStep(Sql& sql, int64_t id, uint64_t step) {
  sql.Run("UPDATE attempts SET first_step = ? WHERE id = ?", step, id);
}

void EndAttempt(Sql& sql, const TrialKey& trial, std::string_view outcome) {
  const int64_t id = sql.Run(
      "UPDATE attempts SET ending = ? WHERE experiment = ? AND trial = ? AND ending IS NULL RETURNING id",
      outcome, trial.experiment, trial.number);
  if (outcome != kSucceeded) sql.Run("DELETE FROM artifacts WHERE attempt = ?", id);
}

std::map<std::string, int64_t> CountAttemptOutcomes(Sql& sql) {
  std::map<std::string, int64_t> counts;
  for (Cursor row = sql.Query("SELECT ending, count FROM endings"); row.Next();)
    counts[row.GetText(0)] = row.GetInteger(1);
  return counts;
}

}  // namespace discern::store
