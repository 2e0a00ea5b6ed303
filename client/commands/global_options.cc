#include "client/commands/global_options.h"

#include "common/base/status.h"

namespace discern {

absl::StatusOr<LoadedSpec> LoadSpecForServer(SpecSource source, const ServerOptions& server) {
  if (!server.access_file.empty()) {
    source.list_workers = [&server]() -> absl::StatusOr<std::vector<v1::Worker>> {
      ASSIGN_OR_RETURN(const auto connection, Connection::Open(server));
      return connection->ListWorkers();
    };
  }
  return LoadSpec(source);
}

}  // namespace discern
