// Tests a plug-in in a child process, so that the caller survives if it crashes or hangs.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Returns the description of the plug-in at `path`, after checking that it passes its test vectors and is
// deterministic, on concurrent threads too. A faulty plug-in gives INVALID_ARGUMENT, with `path` in the
// message.
absl::StatusOr<v1::Plugin> InspectPlugin(const std::filesystem::path& path);

// A program that uses InspectPlugin must call this at the start of main(). In the child process that
// InspectPlugin spawns, it runs the checks and exits. In any other process, it does nothing.
void MaybeRunPluginInspector(int argc, char** argv);

}  // namespace discern
