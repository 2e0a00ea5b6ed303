#pragma once

#include "absl/status/statusor.h"
#include "client/output/table.h"
#include "client/service/connection.h"
#include "client/service/spec_file.h"

namespace discern {

// The flags that every command accepts.
struct GlobalOptions {
  ServerOptions server;
  bool json = false;

  // Returns `format`, the value of a command's --format, unless --json overrides it.
  TableFormat ResolveFormat(TableFormat format) const { return json ? TableFormat::kJson : format; }
};

// As LoadSpec. If `server` is remote, a cipher that is not built in may also be a plug-in of its workers.
absl::StatusOr<LoadedSpec> LoadSpecForServer(SpecSource source, const ServerOptions& server);

}  // namespace discern
