#include "server/api/experiment_filter.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/planning/requirements.h"
#include "common/schema/names.h"

namespace discern {
namespace {

// `kind` is normalized. A spec may name its kind only in the paths of its grid.
bool HasKind(const v1::Spec& spec, const std::string& kind) {
  return NormalizeName(GetOneofFieldName(spec)) == kind ||
         std::ranges::any_of(spec.sweep().grid(),
                             [&](const auto& axis) { return NormalizeName(axis.first).starts_with(kind); });
}

// The spec's name counts as a label. Case is ignored.
bool HasLabel(const v1::Spec& spec, const std::string& label) {
  const auto is_label = [&](const std::string& text) { return absl::EqualsIgnoreCase(text, label); };
  return is_label(spec.name()) || std::ranges::any_of(spec.labels(), is_label);
}

}  // namespace

bool MatchesFilters(const v1::ListExperimentsRequest& request, const v1::Experiment& experiment) {
  const v1::Spec& spec = experiment.spec();
  return (request.state() == v1::STATE_UNSPECIFIED || request.state() == experiment.state()) &&
         (request.verdict() == v1::VERDICT_UNSPECIFIED ||
          request.verdict() == experiment.result().verdict()) &&
         (request.label().empty() || HasLabel(spec, request.label())) &&
         (request.kind().empty() || HasKind(spec, NormalizeName(request.kind()))) &&
         (request.cipher().empty() || UsesCipher(spec, request.cipher()));
}

void StripPlotData(v1::Result& result) {
  result.clear_repeats();
  result.clear_audit();
  result.clear_prediction();
  if (result.has_test()) result.mutable_test()->clear_roc();
  if (!result.has_fit()) return;
  result.mutable_fit()->clear_sample();
  result.mutable_fit()->clear_stretch();
}

}  // namespace discern
