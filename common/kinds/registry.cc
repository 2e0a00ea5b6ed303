// The registry of experiment kinds, in the order of `discern catalog`.

#include "common/kinds/kind.h"

namespace discern {

// Each is defined in the subdirectory of its name.
// NOLINTBEGIN(readability-redundant-declaration): in a unity build, the definitions may come first.
Kind MakeAuditKind();
Kind MakeClassificationKind();
Kind MakeDifferentialKind();
Kind MakeIndistinguishabilityKind();
Kind MakePredictionKind();
Kind MakeRegressionKind();
Kind MakeScoringKind();
Kind MakeSiameseKind();
// NOLINTEND(readability-redundant-declaration)

std::span<const Kind> ListKinds() {
  static const Kind kKinds[] = {
      MakeDifferentialKind(), MakeIndistinguishabilityKind(), MakeSiameseKind(),        MakeRegressionKind(),
      MakeAuditKind(),        MakePredictionKind(),           MakeClassificationKind(), MakeScoringKind(),
  };
  return kKinds;
}

}  // namespace discern
