// Waits for an experiment to end, with progress on standard error, and reports its outcome.
#pragma once

#include <stop_token>

#include "client/service/connection.h"

namespace discern {

// Returns `experiment` once it has ended. If `stop` is requested first and `cancel_on_stop` is set, cancels
// it and returns it. Otherwise returns CANCELLED, with the command that reattaches to it on `server`.
absl::StatusOr<v1::Experiment> WatchExperiment(Connection& connection, const ServerOptions& server,
                                               const v1::Experiment& experiment, const std::stop_token& stop,
                                               bool cancel_on_stop);

// Submits `spec` and watches it. `stop` cancels the experiment only on the local service.
absl::StatusOr<v1::Experiment> SubmitAndWatch(Connection& connection, const ServerOptions& server,
                                              const v1::Spec& spec, int priority,
                                              const std::stop_token& stop);

// Returns ABORTED if `experiment` failed or was cancelled.
absl::Status GetOutcomeStatus(const v1::Experiment& experiment);

// Prints `experiment` on standard output, as text or as JSON.
void ShowExperiment(const v1::Experiment& experiment, bool json);

}  // namespace discern
