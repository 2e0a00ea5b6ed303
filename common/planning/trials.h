#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/planning/grid.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Returns the stored spec of the finished trial that `start_from` names.
using AncestorLookup = std::function<absl::StatusOr<v1::Spec>(const std::string& start_from)>;

// Like ResolveSpec, but also applies the settings that `spec` inherits through `start_from`. If
// `find_ancestor` is null, the checks that need the ancestor are skipped.
absl::StatusOr<v1::Spec> ResolveTrial(const v1::Spec& spec, const AncestorLookup& find_ancestor);

// Rejects a spec whose trials a search cannot rank, because of its kind or because it does not train.
absl::Status CheckRankable(const v1::Spec& spec);

// Returns a resolved trial for each repeat of each grid point, or the first error. If `spec` has a search,
// each trial is instead the base to which one search applies its points.
absl::StatusOr<std::vector<v1::Trial>> PlanTrials(const v1::Spec& spec,
                                                  const AncestorLookup& find_ancestor = nullptr);

// Returns the distinct caveats (ExperimentDescription::caveat) of `trials`. If there are several trials, each
// caveat states how many it applies to.
std::vector<std::string> ListCaveats(std::span<const v1::Trial> trials);

}  // namespace discern
