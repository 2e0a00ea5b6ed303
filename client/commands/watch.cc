#include "client/commands/watch.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "client/report/experiment_view.h"
#include "client/report/progress_display.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/schema/writer.h"
#include "google/protobuf/util/time_util.h"

namespace discern {
namespace {

std::string QuoteForShell(const std::string& word) {
  const auto is_safe = [](char c) {
    return absl::ascii_isalnum(c) || c == '/' || c == '.' || c == '_' || c == '-';
  };
  return std::ranges::all_of(word, is_safe) ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

std::string FormatWatchCommand(const ServerOptions& server, const std::string& id) {
  if (!server.access_file.empty())
    return "discern --access " + QuoteForShell(server.access_file) + " watch " + id;
  if (!server.state_directory.empty())
    return "discern --state " + QuoteForShell(server.state_directory) + " watch " + id;
  return "discern watch " + id;
}

absl::Status MakeLostExperimentError(const v1::Experiment& experiment) {
  return absl::NotFoundError(absl::StrCat(
      "the server no longer has experiment ", experiment.id(),
      ": it was deleted, or the server's state was restored or replaced after it was submitted"));
}

// Whether `trial` stays queued until a suitable worker connects or becomes active.
bool LacksEligibleWorker(const v1::Trial& trial) {
  return trial.wait_reason() == v1::Trial::WAIT_REASON_NO_WORKER ||
         trial.wait_reason() == v1::Trial::WAIT_REASON_NO_CAPABLE_WORKER ||
         trial.wait_reason() == v1::Trial::WAIT_REASON_NO_ACTIVE_WORKER;
}

// Displays the progress of `experiment` until it ends, and fails as Connection::StreamEvents does.
absl::Status DisplayProgress(Connection& connection, const v1::Experiment& experiment,
                             const std::stop_token& stop) {
  ProgressDisplay display(experiment, [&](uint32_t trial_number) {
    return connection.GetTrial(experiment.id(), trial_number).value_or(v1::Trial());
  });
  return connection.StreamEvents(
      experiment.id(), stop, [&](const v1::WatchExperimentResponse& response) { display.Update(response); });
}

}  // namespace

absl::StatusOr<v1::Experiment> WatchExperiment(Connection& connection, const ServerOptions& server,
                                               const v1::Experiment& experiment, const std::stop_token& stop,
                                               bool cancel_on_stop) {
  const bool has_ended = experiment.state() > v1::STATE_RUNNING;
  if (has_ended) return experiment;
  // The local service's worker may still be starting, which is not worth a message.
  if (const auto& trials = experiment.trials();
      !connection.is_local() && !trials.empty() && LacksEligibleWorker(trials[0]))
    std::cerr << "Waiting: " << EscapeControlCharacters(trials[0].waiting()) << "\n";
  const absl::Status stream_status = DisplayProgress(connection, experiment, stop);
  if (absl::IsNotFound(stream_status)) return MakeLostExperimentError(experiment);
  if (stream_status.ok()) {
    ASSIGN_OR_RETURN(v1::Experiment finished, connection.GetExperiment(experiment.id()));
    // A restored server may reuse the id. The stream's resume token detects that only while the stream is
    // open.
    if (finished.create_time() != experiment.create_time()) return MakeLostExperimentError(experiment);
    return finished;
  }
  if (stop.stop_requested() && cancel_on_stop) return connection.CancelExperiment(experiment.id());
  return absl::Status(stream_status.code(),
                      absl::StrCat(stop.stop_requested() ? "detached" : stream_status.message(),
                                   ". Experiment ", experiment.id(),
                                   " is kept; reattach with: ", FormatWatchCommand(server, experiment.id())));
}

absl::StatusOr<v1::Experiment> SubmitAndWatch(Connection& connection, const ServerOptions& server,
                                              const v1::Spec& spec, int priority,
                                              const std::stop_token& stop) {
  if (stop.stop_requested()) return absl::CancelledError("interrupted; nothing was submitted");
  ASSIGN_OR_RETURN(const v1::Experiment experiment, connection.SubmitExperiment(spec, priority));
  std::cerr << "Submitted experiment " << EscapeControlCharacters(experiment.id()) << "\n";
  return WatchExperiment(connection, server, experiment, stop, /*cancel_on_stop=*/connection.is_local());
}

absl::Status GetOutcomeStatus(const v1::Experiment& experiment) {
  const std::string subject = "experiment " + experiment.id();
  if (experiment.state() == v1::STATE_FAILED)
    return absl::AbortedError(subject + " failed: " + experiment.error());
  if (experiment.state() == v1::STATE_CANCELLED) return absl::AbortedError(subject + " was cancelled");
  return absl::OkStatus();
}

void ShowExperiment(const v1::Experiment& experiment, bool json) {
  if (json) {
    std::cout << ToJson(experiment) << "\n";
  } else {
    PrintExperiment(experiment, std::cout);
  }
}

}  // namespace discern
