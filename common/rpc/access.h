// Access files, which hold a server's address, a token and an optional certificate as JSON.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "common/base/file.h"
#include "common/rpc/state_directory.h"
#include "discern/v1/local.pb.h"

namespace discern {

inline constexpr std::string_view kUnixScheme = "unix:";

// Every error is INVALID_ARGUMENT. Messages never quote the file's content, which is secret.
absl::StatusOr<v1::Access> ReadAccess(const std::filesystem::path& path);

// Writes the file atomically with mode 0600, unless it already has this content.
absl::Status WriteAccess(const std::filesystem::path& path, const v1::Access& access);

// Converts an address to a gRPC target. A Unix socket's path may exceed the kernel's limit of 107 bytes or
// contain characters that are invalid in a URI, so its target is "unix:/proc/self/fd/N/NAME".
struct Endpoint {
  static absl::StatusOr<Endpoint> Create(const std::string& address);

  std::string target;
  // For a Unix socket, the descriptor N of its directory, which must stay open while `target` is in use.
  UniqueFd directory;
};

}  // namespace discern
