#pragma once

#include "discern/v1/experiment_service.pb.h"
#include "grpcpp/support/server_callback.h"
#include "server/scheduler/watchers.h"
#include "server/store/database.h"

namespace discern {

// Returns a reactor that serves one WatchExperiment call, and deletes itself at the end. It reads more events
// only when its previous write has completed, so a slow client ties up no thread and no buffer.
grpc::ServerWriteReactor<v1::WatchExperimentResponse>* StartWatchStream(
    const v1::WatchExperimentRequest& request, Database& database, Watchers& watchers);

}  // namespace discern
