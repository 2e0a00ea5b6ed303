#include "common/planning/requirements.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/ciphers/cipher.h"
#include "common/ciphers/plugin/load.h"
#include "common/data/generators.h"
#include "common/kinds/kind.h"
#include "common/models/architecture.h"
#include "common/schema/names.h"

namespace discern {
namespace {

constexpr std::string_view kMemoryRequirementPrefix = "memory>";
// Separates a plug-in's name from its SHA-256.
constexpr char kPluginSeparator = '@';

uint64_t GetTotalMemory(const v1::Worker& worker) {
  return worker.memory_bytes() + worker.gpu_memory_bytes();
}

}  // namespace

std::vector<std::string> ListCapabilities() {
  std::vector<std::string> names;
  for (const Kind& kind : ListKinds()) names.emplace_back(kind.name);
  for (const Architecture& model : ListArchitectures()) names.emplace_back(model.name);
  for (const Cipher& cipher : ListCiphers()) names.emplace_back(cipher.name);
  for (const GeneratorFamily& family : ListGeneratorFamilies()) names.emplace_back(family.name);
  return names;
}

bool UsesCipher(v1::Spec spec, std::string_view name) {
  spec.clear_name();
  spec.clear_labels();
  spec.clear_plugins();
  bool found = false;
  ForEachString(spec, [&, cipher = NormalizeName(name)](const std::string& text) {
    found = found || NormalizeName(text) == cipher;
  });
  return found;
}

std::string GetRequirements(const v1::Spec& spec) {
  std::vector<std::string> requirements;
  if (spec.device() == v1::Spec::DEVICE_CPU || spec.device() == v1::Spec::DEVICE_GPU)
    requirements.push_back(GetShortName(spec.device()));
  requirements.emplace_back(GetOneofFieldName(spec));
  // A resolved section has the canonical name of each cipher and generator, so scanning its strings finds
  // them for any kind.
  ForEachString(
      spec.GetReflection()->GetMessage(spec, v1::Spec::descriptor()->FindFieldByName(requirements.back())),
      [&](const std::string& text) {
        if (std::ranges::contains(ListCiphers(), text, &Cipher::name) ||
            std::ranges::contains(ListGeneratorFamilies(), text, &GeneratorFamily::name))
          requirements.push_back(text);
      });
  for (const v1::Plugin& plugin : spec.plugins())
    requirements.push_back(plugin.name() + kPluginSeparator + plugin.sha256());
  if (spec.has_model()) requirements.emplace_back(GetOneofFieldName(spec.model()));
  return absl::StrJoin(requirements, " ");
}

std::string RequireMoreMemory(const v1::Spec& spec, const v1::Worker& worker) {
  return absl::StrCat(GetRequirements(spec), " ", kMemoryRequirementPrefix, GetTotalMemory(worker));
}

std::string FindUnmetRequirement(const v1::Worker& worker, std::string_view requirements) {
  for (const std::string_view requirement : absl::StrSplit(requirements, ' ', absl::SkipEmpty())) {
    if (requirement == "cpu" || requirement == "gpu") {
      if (HasGpu(worker) != (requirement == "gpu"))
        return requirement == "gpu" ? "a GPU" : "a CPU as its device";
    } else if (uint64_t bytes = 0;
               requirement.starts_with(kMemoryRequirementPrefix) &&
               absl::SimpleAtoi(requirement.substr(kMemoryRequirementPrefix.size()), &bytes)) {
      if (GetTotalMemory(worker) <= bytes) return "more than " + FormatGib(static_cast<double>(bytes));
    } else if (const size_t separator = requirement.find(kPluginSeparator);
               separator != std::string_view::npos) {
      v1::Plugin plugin;
      plugin.set_name(requirement.substr(0, separator));
      plugin.set_sha256(requirement.substr(separator + 1));
      if (!std::ranges::contains(worker.plugins(), plugin.sha256(), &v1::Plugin::sha256))
        return DescribePlugin(plugin);
    } else if (!std::ranges::contains(worker.catalog(), requirement)) {
      return absl::StrCat(requirement, " in its catalog");
    }
  }
  return "";
}

}  // namespace discern
