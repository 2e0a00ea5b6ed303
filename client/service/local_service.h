// The local service: a server and a worker that the client starts on demand.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "common/base/file.h"

namespace discern {

// The log of the local server and its worker, in the state directory.
inline constexpr std::string_view kServiceLogFile = "service.log";

// Returns $XDG_STATE_HOME/discern, or ~/.local/state/discern.
absl::StatusOr<std::filesystem::path> GetDefaultStateDirectory();

// Starts the local service on the state `directory`, unless a server already runs on it. Returns a shared
// lock on kClientsLockFile; the service does not exit while any client holds one.
absl::StatusOr<UniqueFd> JoinLocalService(const std::filesystem::path& directory);

}  // namespace discern
