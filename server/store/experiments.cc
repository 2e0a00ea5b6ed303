#include "server/store/experiments.h"

#include "absl/strings/str_cat.h"
#include "common/planning/requirements.h"
#include "google/protobuf/util/time_util.h"
#include "server/store/artifacts.h"
#include "server/store/events.h"

namespace discern::store {
namespace {

using google::protobuf::util::TimeUtil;

absl::Status MakeNotFoundError(int64_t id) {
  return absl::NotFoundError(absl::StrCat("there is no experiment ", id));
}

std::vector<v1::Experiment> ListAtOrBelow(Sql& sql, int64_t max_id, int64_t limit, ExperimentFilter filter) {
  std::vector<v1::Experiment> experiments;
  for (Cursor row =
           sql.Query("SELECT id, priority, state, trial_count, create_time, end_time, error, spec, result "
                     "FROM experiments WHERE id <= ? AND state != 0 ORDER BY id DESC",
                     max_id);
       std::ssize(experiments) < limit && row.Next();) {
    v1::Experiment& experiment = experiments.emplace_back();
    experiment.set_name(FormatExperimentName(row.GetInteger(0)));
    experiment.set_id(absl::StrCat(row.GetInteger(0)));
    experiment.set_priority(static_cast<int32_t>(row.GetInteger(1)));
    experiment.set_state(static_cast<v1::State>(row.GetInteger(2)));
    experiment.set_trial_count(row.GetInteger(3));
    *experiment.mutable_create_time() = TimeUtil::MicrosecondsToTimestamp(row.GetInteger(4));
    if (row.IsNotNull(5))
      *experiment.mutable_end_time() = TimeUtil::MicrosecondsToTimestamp(row.GetInteger(5));
    experiment.set_error(row.GetText(6));
    row.Parse(7, *experiment.mutable_spec());
    if (row.IsNotNull(8)) row.Parse(8, *experiment.mutable_result());
    if (!filter(experiment)) experiments.pop_back();
  }
  return experiments;
}

}  // namespace

int64_t InsertExperiment(Sql& sql, const v1::Experiment& experiment, const std::string& request_id,
                         absl::Time now) {
  return sql.Run(
      "INSERT INTO experiments (request_id, priority, state, trial_count, create_time, spec) "
      "VALUES (NULLIF(?, ''), ?, ?, 0, ?, ?) RETURNING id",
      request_id, experiment.priority(), v1::STATE_QUEUED, absl::ToUnixMicros(now), experiment.spec());
}

int64_t AddTrial(Sql& sql, int64_t experiment, const v1::Trial& trial) {
  sql.Run("UPDATE experiments SET trial_count = trial_count + 1 WHERE id = ?", experiment);
  return sql.Run(
      "INSERT INTO trials (experiment, number, priority, state, parameters, spec, needs) "
      "SELECT id, trial_count, priority, 1, ?, ?, ? FROM experiments WHERE id = ? RETURNING number",
      trial.parameters(), trial.spec(), GetRequirements(trial.spec()), experiment);
}

void ReplaceTrial(Sql& sql, const TrialKey& trial, const v1::Trial& other) {
  sql.Run("UPDATE trials SET parameters = ?, spec = ?, needs = ? WHERE experiment = ? AND number = ?",
          other.parameters(), other.spec(), GetRequirements(other.spec()), trial.experiment, trial.number);
}

int64_t FindExperimentByRequestId(Sql& sql, const std::string& request_id) {
  return sql.Run("SELECT id FROM experiments WHERE request_id = ?", request_id);
}

absl::StatusOr<v1::Experiment> GetExperiment(Sql& sql, int64_t id) {
  std::vector<v1::Experiment> found =
      ListAtOrBelow(sql, id, 1, [](v1::Experiment& /*experiment*/) { return true; });
  if (found.empty() || found[0].name() != FormatExperimentName(id)) return MakeNotFoundError(id);
  return std::move(found[0]);
}

absl::StatusOr<v1::State> GetExperimentState(Sql& sql, int64_t id) {
  const int64_t state = sql.Run("SELECT state FROM experiments WHERE id = ?", id);
  if (state == 0) return MakeNotFoundError(id);
  return static_cast<v1::State>(state);
}

int64_t GetCreateTime(Sql& sql, int64_t id) {
  return sql.Run("SELECT create_time FROM experiments WHERE id = ?", id);
}

std::vector<v1::Experiment> ListExperiments(Sql& sql, int64_t before, int64_t limit,
                                            ExperimentFilter filter) {
  return ListAtOrBelow(sql, before - 1, limit, filter);
}

void DeleteExperiment(Sql& sql, int64_t id) {
  sql.Run("DELETE FROM trials WHERE experiment = ?", id);
  sql.Run("DELETE FROM searches WHERE experiment = ?", id);
  sql.Run("DELETE FROM uses WHERE experiment = ?", id);
  sql.Run("UPDATE experiments SET state = 0, trial_count = 0, request_id = NULL WHERE id = ?", id);
}

void RecordDeletion(Sql& sql, int64_t id, const std::string& request_id) {
  if (!request_id.empty()) sql.Run("INSERT INTO deletions VALUES (?, ?)", id, request_id);
}

bool WasDeletedBy(Sql& sql, int64_t id, const std::string& request_id) {
  return sql.Run("SELECT 1 FROM deletions WHERE experiment = ? AND request_id = ?", id, request_id) != 0;
}

bool PurgeDeleted(Sql& sql) {
  constexpr int64_t kEventsPerWrite = 10'000;
  const int64_t id = sql.Run("SELECT id FROM experiments INDEXED BY deleted WHERE state = 0 LIMIT 1");
  if (id == 0) return false;
  const int64_t last_kept_sequence = GetLastSequence(sql, id) - kEventsPerWrite;
  sql.Run("DELETE FROM events WHERE experiment = ? AND sequence > ?", id, last_kept_sequence);
  if (last_kept_sequence <= 0) sql.Run("DELETE FROM experiments WHERE id = ?", id);
  return true;
}

void ReopenExperiment(Sql& sql, int64_t id) {
  sql.Run(
      "UPDATE experiments SET state = 1, result = NULL, error = NULL, end_time = NULL WHERE id = ? AND state "
      "> 2",
      id);
}

void MarkExperimentRunning(Sql& sql, int64_t id) {
  sql.Run("UPDATE experiments SET state = 2 WHERE id = ? AND state = 1", id);
}

void EndExperiment(Sql& sql, int64_t id, const v1::Experiment& ended, absl::Time now) {
  sql.Run("UPDATE experiments SET state = ?, result = ?, error = ?, end_time = ? WHERE id = ?", ended.state(),
          ended.has_result() ? std::optional(ended.result()) : std::nullopt, ended.error(),
          absl::ToUnixMicros(now), id);
}

std::vector<v1::Trial> ListTrials(Sql& sql, int64_t experiment, int64_t after, int64_t limit) {
  std::vector<v1::Trial> trials;
  for (Cursor row =
           sql.Query("SELECT number, state, attempts, error, parameters, spec, result, point FROM trials "
                     "LEFT JOIN points ON points.experiment = trials.experiment AND trial = number "
                     "WHERE trials.experiment = ? AND number > ? ORDER BY number LIMIT ?",
                     experiment, after, limit);
       row.Next();) {
    const TrialKey key = {experiment, row.GetInteger(0)};
    v1::Trial& trial = trials.emplace_back();
    trial.set_name(FormatTrialName(key));
    trial.set_number(key.number);
    trial.set_state(static_cast<v1::State>(row.GetInteger(1)));
    trial.set_attempts(row.GetInteger(2));
    trial.set_error(row.GetText(3));
    row.Parse(4, *trial.mutable_parameters());
    row.Parse(5, *trial.mutable_spec());
    if (row.IsNotNull(6)) row.Parse(6, *trial.mutable_result());
    if (row.IsNotNull(7)) row.Parse(7, *trial.mutable_point());
    for (StoredArtifact& stored : ListArtifacts(sql, key))
      *trial.add_artifacts() = std::move(stored.artifact);
  }
  return trials;
}

absl::StatusOr<v1::Trial> GetTrial(Sql& sql, const TrialKey& trial) {
  std::vector<v1::Trial> found = ListTrials(sql, trial.experiment, trial.number - 1, 1);
  if (found.empty()) return absl::NotFoundError("there is no trial " + FormatTrialName(trial));
  return std::move(found[0]);
}

v1::Spec GetTrialSpec(Sql& sql, const TrialKey& trial) {
  v1::Spec spec;
  Cursor row = sql.Query("SELECT spec FROM trials WHERE experiment = ? AND number = ?", trial.experiment,
                         trial.number);
  if (row.Next()) row.Parse(0, spec);
  return spec;
}

int64_t CountGridTrials(Sql& sql, int64_t experiment) {
  return sql.Run(
      "SELECT coalesce((SELECT max(number) FROM searches WHERE experiment = id), trial_count) "
      "FROM experiments WHERE id = ?",
      experiment);
}

int64_t CountUnfinishedTrials(Sql& sql, v1::State state) {
  return sql.Run("SELECT count(*) FROM trials INDEXED BY unfinished_trials WHERE state <= 2 AND state = ?",
                 state);
}

std::vector<int64_t> ListUnfinishedTrials(Sql& sql, int64_t experiment, int64_t limit) {
  std::vector<int64_t> numbers;
  for (Cursor row = sql.Query(
           "SELECT number FROM trials INDEXED BY unfinished_trials WHERE state <= 2 AND experiment = ? "
           "ORDER BY number LIMIT ?",
           experiment, limit);
       row.Next();) {
    numbers.push_back(row.GetInteger(0));
  }
  return numbers;
}

bool HasUnfinishedTrials(Sql& sql) {
  return sql.Run("SELECT 1 FROM trials INDEXED BY unfinished_trials WHERE state <= 2 LIMIT 1") != 0;
}

std::vector<int64_t> ResetFailedTrials(Sql& sql, int64_t experiment) {
  std::vector<int64_t> numbers;
  for (Cursor row = sql.Query(
           "UPDATE trials SET error = NULL, strikes = 0, turn = ?2 WHERE experiment = ?1 AND state >= 4 "
           "AND number NOT IN (SELECT trial FROM points WHERE experiment = ?1 AND outcome != ?3 AND "
           "(outcome != 0 OR search IN (SELECT search FROM points WHERE experiment = ?1 AND outcome = ?3))) "
           "RETURNING number",
           experiment, INT64_MAX, v1::SearchPoint::OUTCOME_WINNER);
       row.Next();) {
    numbers.push_back(row.GetInteger(0));
  }
  return numbers;
}

int64_t SetTrialState(Sql& sql, const TrialKey& trial, v1::State state) {
  return sql.Run("UPDATE trials SET state = ? WHERE experiment = ? AND number = ? RETURNING attempts", state,
                 trial.experiment, trial.number);
}

void SetTrialResult(Sql& sql, const TrialKey& trial, const v1::Result& result) {
  sql.Run("UPDATE trials SET result = ? WHERE experiment = ? AND number = ?", result, trial.experiment,
          trial.number);
}

void SetTrialError(Sql& sql, const TrialKey& trial, const std::string& error) {
  sql.Run("UPDATE trials SET error = ? WHERE experiment = ? AND number = ?", error, trial.experiment,
          trial.number);
}

}  // namespace discern::store
