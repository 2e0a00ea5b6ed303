#include "client/service/plugins.h"

#include <map>

#include "absl/strings/str_join.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/ciphers/plugin/inspect.h"
#include "common/ciphers/plugin/load.h"
#include "common/planning/requirements.h"
#include "common/rpc/state_directory.h"
#include "common/schema/names.h"

namespace discern {
namespace {

bool HasPluginDescription(const v1::Spec& spec, const std::string& name) {
  return std::ranges::contains(spec.plugins(), name, &v1::Plugin::name);
}

}  // namespace

absl::Status AddPluginFile(const std::filesystem::path& file, v1::Spec& spec) {
  ASSIGN_OR_RETURN(v1::Plugin plugin, InspectPlugin(file));
  if (!UsesCipher(spec, plugin.name())) {
    return absl::InvalidArgumentError(absl::StrCat("the cipher in ", file.string(), " is called ",
                                                   plugin.name(), ", and the experiment does not use it"));
  }
  const auto recorded = std::ranges::find(*spec.mutable_plugins(), plugin.name(), &v1::Plugin::name);
  if (recorded != spec.mutable_plugins()->end() && !recorded->sha256().empty() &&
      recorded->sha256() != plugin.sha256()) {
    return absl::InvalidArgumentError(absl::StrCat(
        file.string(), " is not the plug-in that the spec records (SHA-256 ", recorded->sha256(),
        "). To run the recorded one, leave out --plugin. To run this file, add --set plugins=null"));
  }
  v1::Plugin& entry = recorded != spec.mutable_plugins()->end() ? *recorded : *spec.add_plugins();
  entry = std::move(plugin);
  return absl::OkStatus();
}

absl::Status AddWorkerPlugins(std::span<const v1::Worker> workers, v1::Spec& spec) {
  // Keyed by cipher name, and then by a description that includes the SHA-256.
  std::map<std::string, std::map<std::string, v1::Plugin>> versions_by_name;
  for (const v1::Worker& worker : workers) {
    for (const v1::Plugin& plugin : worker.plugins()) {
      if (!plugin.name().empty() && UsesCipher(spec, plugin.name()) &&
          !HasPluginDescription(spec, plugin.name()))
        versions_by_name[plugin.name()][DescribePlugin(plugin)] = plugin;
    }
  }
  for (const auto& [name, versions] : versions_by_name) {
    if (versions.size() > 1) {
      return absl::InvalidArgumentError(absl::StrCat(
          "workers have ",
          absl::StrJoin(versions, " and ", [](std::string* out, const auto& entry) { *out += entry.first; }),
          "; copy the one that you mean from `discern --json workers` to the spec's plugins"));
    }
    *spec.add_plugins() = versions.begin()->second;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> InstallPlugin(const std::filesystem::path& file,
                                          const std::filesystem::path& state_directory) {
  ASSIGN_OR_RETURN(const std::string content, ReadPluginFile(file));
  std::string sha256 = Sha256().Update(content).Finish();
  RETURN_IF_ERROR(CreatePrivateDirectory(state_directory));
  RETURN_IF_ERROR(CreatePrivateDirectory(state_directory / kPluginDirectory));
  RETURN_IF_ERROR(WriteFile(state_directory / kPluginDirectory / (sha256 + ".so"), content, 0600));
  return sha256;
}

}  // namespace discern
