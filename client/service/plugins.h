// Adds the descriptions of plug-ins to a spec, and installs their libraries for the local worker.
#pragma once

#include <filesystem>
#include <span>

#include "absl/status/statusor.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Inspects the library `file` and adds its description to `spec.plugins`, in place of one with the same name.
// Fails if `spec` does not use its cipher, or records another SHA-256 for it.
absl::Status AddPluginFile(const std::filesystem::path& file, v1::Spec& spec);

// Adds to `spec.plugins` each plug-in of `workers` whose cipher `spec` uses but does not describe. Fails if
// the workers have several versions of one.
absl::Status AddWorkerPlugins(std::span<const v1::Worker> workers, v1::Spec& spec);

// Copies the library `file` to the local worker's plug-in directory, where it stays for later runs. Returns
// its SHA-256.
absl::StatusOr<std::string> InstallPlugin(const std::filesystem::path& file,
                                          const std::filesystem::path& state_directory);

}  // namespace discern
