// The commands check, header and catalog, which need no server.

#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "client/commands/commands.h"
#include "client/output/table.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/circuit/mode.h"
#include "common/data/generators.h"
#include "common/kinds/kind.h"
#include "common/models/architecture.h"
#include "common/planning/search_space.h"
#include "common/planning/trials.h"
#include "common/schema/hex.h"

namespace discern {

// One element, the content of discern_cipher.h. The build generates this function.
std::span<const char* const> ListPluginHeaders();

namespace {

// Returns an object with an array for each section. The entries of a section all have the same keys.
nlohmann::ordered_json BuildCatalog() {
  nlohmann::ordered_json catalog;
  for (const Kind& kind : ListKinds())
    catalog["kinds"].push_back({{"name", kind.name}, {"description", kind.description}});
  for (const Architecture& model : ListArchitectures()) {
    catalog["models"].push_back({{"name", model.name}, {"description", model.description}});
  }
  for (const Mode& mode : ListModes()) catalog["modes"].push_back({{"name", mode.name}});
  for (const GeneratorFamily& family : ListGeneratorFamilies())
    catalog["generators"].push_back({{"name", family.name}, {"description", family.description}});
  for (const Cipher& cipher : ListCiphers()) {
    catalog["ciphers"].push_back({{"name", cipher.name},
                                  {"block_bits", cipher.block_bits()},
                                  {"key_bits", cipher.key_bits()},
                                  {"rounds", cipher.full_rounds},
                                  {"difference", FormatHex(cipher.difference, cipher.word_bits)}});
  }
  return catalog;
}

}  // namespace

absl::Status ExecuteCheck(const GlobalOptions& global, const CheckOptions& options) {
  ASSIGN_OR_RETURN(const LoadedSpec loaded, LoadSpecForServer(options.spec, global.server));
  // The notes are YAML comments, which JSON output cannot contain.
  std::ostream& notes = global.json ? std::cerr : std::cout;
  if (const v1::Sweep& sweep = loaded.spec.sweep(); sweep.has_search())
    notes << "# The sweep has up to "
          << FormatCount(loaded.trials.size() * GetTrialBudget(sweep.search()), "trial")
          << ". This is what its first search starts from.\n";
  else if (loaded.trials.size() > 1)
    notes << "# The sweep has " << FormatCount(loaded.trials.size(), "trial")
          << ", all valid. This is the first.\n";
  for (const std::string& caveat : ListCaveats(loaded.trials))
    notes << "# " << EscapeControlCharacters(caveat) << "\n";
  const v1::Spec& spec = loaded.trials[0].spec();
  if (!spec.start_from().empty())
    notes << "# The server checks start_from, and takes from it the model and any features left out.\n"
             "# The defaults of training depend on that model, and may differ from these.\n";
  std::cout << (global.json ? ToJson(spec) + "\n" : ToYaml(spec));
  return absl::OkStatus();
}

absl::Status ExecuteHeader(const GlobalOptions& global) {
  const char* header = ListPluginHeaders()[0];
  std::cout << (global.json ? nlohmann::ordered_json(header).dump() + "\n" : header);
  return absl::OkStatus();
}

absl::Status ExecuteCatalog(const GlobalOptions& global) {
  const nlohmann::ordered_json catalog = BuildCatalog();
  if (global.json) {
    std::cout << catalog << "\n";
    return absl::OkStatus();
  }
  for (const char* separator = ""; const auto& [section, entries] : catalog.items()) {
    std::vector<Row> rows(1);
    for (const auto& [column, value] : entries[0].items())
      rows[0].push_back(absl::AsciiStrToUpper(column == "name" ? section : column));
    for (const nlohmann::ordered_json& entry : entries) {
      Row& row = rows.emplace_back();
      for (const nlohmann::ordered_json& value : entry)
        row.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    PrintAlignedRows(std::move(rows), std::cout << std::exchange(separator, "\n"));
  }
  return absl::OkStatus();
}

}  // namespace discern
