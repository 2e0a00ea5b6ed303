#include "server/store/queue.h"

#include <algorithm>

namespace discern::store {

std::vector<QueueHead> ListQueueHeads(Sql& sql, const std::string& process) {
  std::vector<QueueHead> heads;
  // Each query seeks the index to the next distinct requirements, so the cost is independent of the number of
  // queued trials. Appending '\1' gives the next larger string.
  for (std::string min_requirements;; min_requirements = heads.back().requirements + '\1') {
    Cursor row = sql.Query(
        "SELECT needs, priority, turn, experiment, number, "
        "iif(strikes > 1, crashed_on, '') AS excluded_process FROM trials INDEXED BY queue "
        "WHERE state = 1 AND needs >= ? AND (excluded_process = '' OR excluded_process != ?) "
        "ORDER BY needs, priority DESC, turn, experiment, number LIMIT 1",
        min_requirements, process);
    if (!row.Next()) break;
    heads.push_back({row.GetText(0),
                     row.GetInteger(1),
                     row.GetInteger(2),
                     {row.GetInteger(3), row.GetInteger(4)},
                     row.GetText(5)});
  }
  std::ranges::sort(heads, {}, [](const QueueHead& head) {
    return std::tuple(-head.priority, head.queue_position, head.trial.experiment, head.trial.number);
  });
  return heads;
}

void AssignQueuePosition(Sql& sql, int64_t experiment) {
  // turn = 2 x (last attempt id) + (1 if the experiment is RUNNING). This gives round-robin order, with ties
  // going to experiments that have not started.
  sql.Run(
      "UPDATE trials SET turn = 2 * coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'attempts'), 0) "
      "+ (SELECT state = 2 FROM experiments WHERE id = ?1) "
      "WHERE experiment = ?1 AND turn = ?2 "
      "AND number = (SELECT number FROM trials INDEXED BY unfinished_trials "
      "WHERE state <= 2 AND experiment = ?1 AND state = 1 ORDER BY number LIMIT 1)",
      experiment, INT64_MAX);
}

std::string GetTrialRequirements(Sql& sql, const TrialKey& trial) {
  Cursor row = sql.Query("SELECT needs FROM trials WHERE experiment = ? AND number = ?", trial.experiment,
                         trial.number);
  return row.Next() ? row.GetText(0) : "";
}

void SetTrialRequirements(Sql& sql, const TrialKey& trial, const std::string& requirements) {
  sql.Run("UPDATE trials SET needs = ? WHERE experiment = ? AND number = ?", requirements, trial.experiment,
          trial.number);
}

int64_t IncrementFailureCount(Sql& sql, const TrialKey& trial, const std::string& crashed_on) {
  return sql.Run(
      "UPDATE trials SET strikes = strikes + 1, crashed_on = ? WHERE experiment = ? AND number = ? RETURNING "
      "strikes",
      crashed_on, trial.experiment, trial.number);
}

void ResetFailureCount(Sql& sql, const TrialKey& trial) {
  sql.Run("UPDATE trials SET strikes = 0 WHERE experiment = ? AND number = ?", trial.experiment,
          trial.number);
}

void MarkDrained(Sql& sql, const std::string& process) {
  sql.Run("INSERT OR IGNORE INTO drained VALUES (?)", process);
}

std::vector<std::string> ListDrained(Sql& sql) {
  std::vector<std::string> processes;
  for (Cursor row = sql.Query("SELECT process FROM drained"); row.Next();)
    processes.push_back(row.GetText(0));
  return processes;
}

}  // namespace discern::store
