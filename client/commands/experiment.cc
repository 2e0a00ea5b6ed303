// The commands that read or change one existing experiment: watch, get, cancel, retry, delete and download.

#include <iostream>
#include <optional>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/commands/watch.h"
#include "client/output/files.h"
#include "client/report/experiment_view.h"
#include "common/base/interrupt.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/planning/repeats.h"
#include "common/planning/warm_start.h"
#include "common/schema/names.h"
#include "common/schema/resource_name.h"
#include "common/schema/writer.h"

namespace discern {
namespace {

// Returns the trial that `id` names, as "7/2" or as a resource name. Any other `id` is left to the server to
// interpret as an experiment.
std::optional<TrialKey> ParseTrialId(const std::string& id) {
  const absl::StatusOr<TrialKey> key = ParseStartFrom(id);
  if (!key.ok() || key->number == 0) return std::nullopt;
  return *key;
}

// Saves the artifacts and the recorded spec of a succeeded `trial`, and appends their paths to
// `written_paths`.
absl::Status SaveTrialFiles(Connection& connection, const v1::Trial& trial,
                            const std::filesystem::path& directory,
                            std::vector<std::filesystem::path>& written_paths) {
  RETURN_IF_ERROR(CreateOutputDirectory(directory));
  for (const v1::Artifact& artifact : trial.artifacts()) {
    ASSIGN_OR_RETURN(const ArtifactKey key, ParseArtifactName(artifact.name()));
    RETURN_IF_ERROR(connection.DownloadArtifact(artifact, directory / key.file_name, kPrivateFileMode));
    written_paths.push_back(directory / key.file_name);
  }
  // The name "spec.yaml" could overwrite the user's own file.
  const std::filesystem::path spec_path = directory / "recorded-spec.yaml";
  RETURN_IF_ERROR(WriteOutputFile(spec_path, ToYaml(trial.result().spec()), kPrivateFileMode));
  written_paths.push_back(spec_path);
  return absl::OkStatus();
}

// Saves one trial directly in `directory`, and returns the paths written.
absl::StatusOr<std::vector<std::filesystem::path>> DownloadTrial(Connection& connection, const TrialKey& key,
                                                                 const std::filesystem::path& directory) {
  ASSIGN_OR_RETURN(const v1::Trial trial, connection.GetTrial(absl::StrCat(key.experiment), key.number));
  const std::string subject = absl::StrCat("trial ", key.experiment, "/", key.number);
  if (trial.state() != v1::STATE_SUCCEEDED) {
    return absl::FailedPreconditionError(
        absl::StrCat(subject, " is ", GetShortName(trial.state()), ", and has no result"));
  }
  if (trial.has_point() && !trial.result().has_test())
    return absl::FailedPreconditionError(subject +
                                         " is not the tested winner of its search, and has no weights");
  std::vector<std::filesystem::path> written_paths;
  RETURN_IF_ERROR(SaveTrialFiles(connection, trial, directory, written_paths));
  return written_paths;
}

// Saves each succeeded trial of the grid, and returns the paths written. If the grid has several trials, each
// gets a subdirectory.
absl::StatusOr<std::vector<std::filesystem::path>> DownloadExperiment(
    Connection& connection, const std::string& id, const std::filesystem::path& directory) {
  ASSIGN_OR_RETURN(const v1::Experiment experiment, connection.GetExperiment(id));
  const std::vector<v1::Trial> grid_trials = ListGridTrials(experiment);
  std::vector<std::filesystem::path> written_paths;
  for (const v1::Trial& trial : grid_trials) {
    if (trial.state() != v1::STATE_SUCCEEDED) continue;
    const std::filesystem::path trial_directory =
        grid_trials.size() == 1 ? directory : directory / absl::StrCat("trial-", trial.number());
    RETURN_IF_ERROR(SaveTrialFiles(connection, trial, trial_directory, written_paths));
  }
  if (written_paths.empty()) {
    return absl::FailedPreconditionError(absl::StrCat("experiment ", experiment.id(), " is ",
                                                      GetShortName(experiment.state()),
                                                      ", and no trial of it has a result"));
  }
  return written_paths;
}

absl::Status ShowTrial(Connection& connection, const TrialKey& key, bool json) {
  const std::string experiment_id = absl::StrCat(key.experiment);
  ASSIGN_OR_RETURN(const v1::Trial trial, connection.GetTrial(experiment_id, key.number));
  if (json) {
    std::cout << ToJson(trial) << "\n";
  } else {
    PrintTrial(experiment_id, trial, std::cout);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExecuteWatch(const GlobalOptions& global, const ExperimentOptions& options) {
  const std::stop_token stop = StopOnInterrupt();
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const v1::Experiment experiment, connection->GetExperiment(options.id));
  ASSIGN_OR_RETURN(const v1::Experiment finished,
                   WatchExperiment(*connection, global.server, experiment, stop, /*cancel_on_stop=*/false));
  ShowExperiment(finished, global.json);
  return GetOutcomeStatus(finished);
}

absl::Status ExecuteGet(const GlobalOptions& global, const GetOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  if (const std::optional<TrialKey> key = ParseTrialId(options.id))
    return ShowTrial(*connection, *key, global.json);
  ASSIGN_OR_RETURN(const v1::Experiment experiment, connection->GetExperiment(options.id));
  ShowExperiment(experiment, global.json);
  return absl::OkStatus();
}

absl::Status ExecuteCancel(const GlobalOptions& global, const ExperimentOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const v1::Experiment experiment, connection->CancelExperiment(options.id));
  ShowExperiment(experiment, global.json);
  return absl::OkStatus();
}

absl::Status ExecuteRetry(const GlobalOptions& global, const ExperimentOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const v1::Experiment experiment, connection->RetryExperiment(options.id));
  if (experiment.state() == v1::STATE_SUCCEEDED) std::cerr << "No trial has failed or been cancelled\n";
  ShowExperiment(experiment, global.json);
  return absl::OkStatus();
}

absl::Status ExecuteDelete(const GlobalOptions& global, const ExperimentOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  RETURN_IF_ERROR(connection->DeleteExperiment(options.id));
  std::cout << (global.json ? "{}" : "Deleted experiment " + EscapeControlCharacters(options.id)) << "\n";
  return absl::OkStatus();
}

absl::Status ExecuteDownload(const GlobalOptions& global, const DownloadOptions& options) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  const std::optional<TrialKey> key = ParseTrialId(options.id);
  ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> written_paths,
                   key ? DownloadTrial(*connection, *key, options.output_directory)
                       : DownloadExperiment(*connection, options.id, options.output_directory));
  PrintPaths(written_paths, global.json);
  return absl::OkStatus();
}

}  // namespace discern
