#pragma once

#include <filesystem>
#include <memory>

#include "grpcpp/impl/service_type.h"
#include "server/scheduler/scheduler.h"
#include "server/store/files.h"

namespace discern {

// The dependencies of the request handlers. It must outlive the services.
struct ServiceContext {
  Database& database;
  Scheduler& scheduler;
  std::filesystem::path state_directory;

  std::filesystem::path artifact_directory() const { return state_directory / store::kArtifactDirectory; }
};

// Neither service checks tokens: see MakeTokenCheck.
std::unique_ptr<grpc::Service> MakeExperimentService(const ServiceContext& context);
std::unique_ptr<grpc::Service> MakeWorkerService(const ServiceContext& context);

}  // namespace discern
