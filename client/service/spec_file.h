#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/input/data_file.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Where a spec comes from, and what the command line changes in it.
struct SpecSource {
  // A YAML or JSON file, or "-" for standard input. Data files are relative to its directory.
  std::filesystem::path path = {};
  // The values of --set, each "PATH=VALUE", which are applied in order.
  std::vector<std::string> overrides = {};
  // If not empty, the YAML to parse. `path` is then not read, and only names the spec in errors.
  std::string yaml = {};
  // If set, a spec that a command has built from its flags, which replaces `path` and `yaml`.
  std::optional<v1::Spec> built_spec = {};
  // The libraries of --plugin, which are inspected and described in the spec.
  std::vector<std::filesystem::path> plugin_files = {};
  // If set, it is called when the spec names an unknown cipher, which may be a worker's plug-in.
  std::function<absl::StatusOr<std::vector<v1::Worker>>()> list_workers = nullptr;
};

struct LoadedSpec {
  // With the overrides and the descriptions of plug-ins and uploads, but without defaults.
  v1::Spec spec;
  // As PlanTrials returns them.
  std::vector<v1::Trial> trials;
  // The content of the data files that were read.
  std::vector<PreparedUpload> uploads = {};
};

// Reads and validates a spec and its data files. Every error is INVALID_ARGUMENT, and names the line, the
// override or the file that caused it.
absl::StatusOr<LoadedSpec> LoadSpec(const SpecSource& source);

}  // namespace discern
