// The commands that submit one experiment: run, submit, audit, predict and evaluate.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_replace.h"
#include "client/commands/commands.h"
#include "client/commands/watch.h"
#include "common/base/interrupt.h"
#include "common/base/status.h"
#include "common/base/stopwatch.h"
#include "common/base/text.h"
#include "common/planning/resolve.h"
#include "common/planning/warm_start.h"
#include "common/schema/scalar.h"
#include "common/schema/writer.h"

namespace discern {
namespace {

// Uploads one file, and prints its progress at most once a second.
absl::Status SendUpload(Connection& connection, const PreparedUpload& upload) {
  // Releasing the mapped pages keeps the resident memory independent of the file's size.
  constexpr size_t kChunksPerRelease = 64;
  const size_t byte_count = upload.content->bytes().size();
  Stopwatch since_last_line;
  size_t chunk_count = 0;
  const auto on_chunk = [&](size_t bytes_left) {
    if (++chunk_count % kChunksPerRelease == 0) upload.content->ReleasePages();
    if (since_last_line.GetElapsedSeconds() < 1) return;
    since_last_line = Stopwatch();
    std::cerr << absl::StrCat("Uploading ", EscapeControlCharacters(upload.description.file().path()), ": ",
                              100 * (byte_count - bytes_left) / byte_count, "% of ",
                              FormatGib(static_cast<double>(byte_count)), "\n");
  };
  return connection.UploadData(upload.description.sha256(), upload.content->bytes(), on_chunk);
}

// Consumes `uploads`, so that their temporary files are deleted before the experiment runs.
absl::Status SendUploads(Connection& connection, std::vector<PreparedUpload>&& uploads) {
  for (const PreparedUpload& upload : std::vector(std::move(uploads)))
    RETURN_IF_ERROR(SendUpload(connection, upload));
  return absl::OkStatus();
}

// Submits `loaded` with its uploads and plug-ins, waits for the experiment to end, and prints it.
absl::Status RunLoadedSpec(const GlobalOptions& global, LoadedSpec loaded,
                           std::span<const std::filesystem::path> plugin_files, int priority) {
  // An upload cannot be stopped by a token, so Ctrl-C keeps its default action until the uploads are done.
  const bool has_uploads = !loaded.uploads.empty();
  std::stop_token stop = has_uploads ? std::stop_token() : StopOnInterrupt();
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server, plugin_files));
  RETURN_IF_ERROR(SendUploads(*connection, std::move(loaded.uploads)));
  if (has_uploads) stop = StopOnInterrupt();
  ASSIGN_OR_RETURN(const v1::Experiment experiment,
                   SubmitAndWatch(*connection, global.server, loaded.spec, priority, stop));
  ShowExperiment(experiment, global.json);
  return GetOutcomeStatus(experiment);
}

}  // namespace

absl::Status ExecuteRun(const GlobalOptions& global, const RunOptions& options) {
  ASSIGN_OR_RETURN(LoadedSpec loaded, LoadSpecForServer(options.spec, global.server));
  return RunLoadedSpec(global, std::move(loaded), options.spec.plugin_files, options.priority);
}

absl::Status ExecuteSubmit(const GlobalOptions& global, const RunOptions& options) {
  ASSIGN_OR_RETURN(LoadedSpec loaded, LoadSpecForServer(options.spec, global.server));
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server, options.spec.plugin_files));
  RETURN_IF_ERROR(SendUploads(*connection, std::move(loaded.uploads)));
  ASSIGN_OR_RETURN(const v1::Experiment experiment,
                   connection->SubmitExperiment(loaded.spec, options.priority));
  std::cout << (global.json ? ToJson(experiment) : EscapeControlCharacters(experiment.id())) << "\n";
  return absl::OkStatus();
}

absl::Status ExecuteAudit(const GlobalOptions& global, const AuditOptions& options) {
  v1::Spec spec;
  v1::Audit& audit = *spec.mutable_audit();
  audit.set_cipher(options.cipher);
  audit.mutable_differences()->Assign(options.differences.begin(), options.differences.end());
  if (options.related_key) audit.set_related_key(true);
  if (options.max_seconds) spec.mutable_training()->set_max_seconds(*options.max_seconds);
  const SpecSource source = {
      .overrides = options.overrides, .built_spec = std::move(spec), .plugin_files = options.plugin_files};
  return ExecuteRun(global, {.spec = source, .priority = options.priority});
}

absl::Status ExecutePredict(const GlobalOptions& global, const PredictOptions& options) {
  // A spec's strings must be UTF-8, but a file name need not be.
  if (EscapeControlCharacters(options.data_path.string()) != options.data_path)
    return absl::InvalidArgumentError("the file's name is not plain text; pipe it to -");
  v1::Spec spec;
  v1::DataFile& file = *spec.mutable_prediction()->mutable_file();
  file.set_path(options.data_path.string());
  for (const auto& [field_name, value] : options.file_fields) {
    if (value.empty()) continue;
    const std::string flag = "--" + absl::StrReplaceAll(field_name, {{"_", "-"}});
    RETURN_IF_ERROR(SetScalar(file, *v1::DataFile::descriptor()->FindFieldByName(field_name), value, flag));
  }
  file.set_big_endian(options.big_endian);
  if (options.max_seconds) spec.mutable_training()->set_max_seconds(*options.max_seconds);
  const SpecSource source = {.overrides = options.overrides, .built_spec = std::move(spec)};
  return ExecuteRun(global, {.spec = source, .priority = options.priority});
}

absl::Status ExecuteEvaluate(const GlobalOptions& global, const EvaluateOptions& options) {
  RETURN_IF_ERROR(ParseStartFrom(options.model_id).status());
  SpecSource source = options.spec;
  source.overrides.insert(source.overrides.begin(),
                          {"start_from=" + options.model_id, "model=null", "training={epochs: 0}"});
  ASSIGN_OR_RETURN(LoadedSpec loaded, LoadSpecForServer(source, global.server));
  const auto would_train = [](const v1::Trial& trial) {
    return HasTimeBudget(trial.spec().training()) || trial.spec().training().epochs() > 0;
  };
  if (std::ranges::any_of(loaded.trials, would_train)) {
    return absl::InvalidArgumentError(
        "evaluate trains nothing, so neither --set nor sweep.grid may set training.epochs");
  }
  return RunLoadedSpec(global, std::move(loaded), source.plugin_files, options.priority);
}

}  // namespace discern
