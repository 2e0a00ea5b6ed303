#include "client/report/metric_rows.h"

#include "absl/strings/str_format.h"
#include "client/kinds/kind.h"
#include "common/base/text.h"
#include "common/schema/names.h"

namespace discern {
namespace {

std::string FormatProvenance(const v1::Provenance& provenance, std::string_view device) {
  return absl::StrFormat("%s, %s, %s, discern %s", device, FormatCount(provenance.threads(), "thread"),
                         GetShortName(provenance.precision()), provenance.code_version());
}

void AppendProvenanceRows(const v1::Result& result, std::vector<Row>& rows) {
  const v1::Spec& spec = result.spec();
  for (const v1::Plugin& plugin : spec.plugins())
    rows.push_back({"Plug-in", plugin.name() + ", SHA-256 " + plugin.sha256()});
  if (!spec.start_from().empty()) rows.push_back({"Weights", "from experiment " + spec.start_from()});
  const v1::Provenance& provenance = result.provenance();
  // If the trial resumed on other hardware, full device names tell the attempts apart.
  const std::string& device =
      provenance.earlier().empty() ? result.speed().device() : provenance.device_name();
  rows.push_back(
      {"Ran with", absl::StrCat("seed ", spec.seed(), ", ", FormatProvenance(provenance, device))});
  for (const v1::Provenance& earlier : provenance.earlier())
    rows.push_back({"Trained with", FormatProvenance(earlier, earlier.device_name())});
}

}  // namespace

std::vector<Row> FormatMetricRows(const v1::Result& result) {
  const ClientKind& kind = GetClientKind(result.spec());
  std::vector<Row> rows = kind.format_test_rows(result);
  for (Row& row : kind.format_speed_rows(result)) rows.push_back(std::move(row));
  AppendProvenanceRows(result, rows);
  return rows;
}

}  // namespace discern
