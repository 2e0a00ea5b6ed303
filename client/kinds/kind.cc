#include "client/kinds/kind.h"

#include <algorithm>

#include "common/schema/names.h"

namespace discern {

const ClientKind& GetClientKind(const v1::Spec& spec) {
  static const ClientKind kDefaultKind = {.name = ""};
  const std::span<const ClientKind> kinds = ListClientKinds();
  const auto kind = std::ranges::find(kinds, GetOneofFieldName(spec), &ClientKind::name);
  return kind != kinds.end() ? *kind : kDefaultKind;
}

std::string GetColumnTitle(TestMetric metric) { return metric == TestMetric::kMse ? "mse" : "accuracy"; }

std::string FormatChartTitle(const std::string& title, const std::string& label) {
  return label.empty() ? title : title + ": " + label;
}

}  // namespace discern
