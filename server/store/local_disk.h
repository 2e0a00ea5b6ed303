#pragma once

#include <filesystem>

#include "absl/status/status.h"

namespace discern::store {

// Returns FAILED_PRECONDITION if `directory`, which need not exist, is on a network file system. `mounts` is
// a file in the format of fstab.
absl::Status CheckLocalDisk(const std::filesystem::path& directory,
                            const std::filesystem::path& mounts = "/proc/self/mounts");

}  // namespace discern::store
