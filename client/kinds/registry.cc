// The client's registry of experiment kinds. A report has the kinds' own sections in this order.

#include "client/kinds/kind.h"

namespace discern {

// Each is defined in the subdirectory of its name.
// NOLINTBEGIN(readability-redundant-declaration): in a unity build, the definitions may come first.
ClientKind MakeAuditClientKind();
ClientKind MakeClassificationClientKind();
ClientKind MakeDifferentialClientKind();
ClientKind MakePredictionClientKind();
ClientKind MakeRegressionClientKind();
ClientKind MakeSiameseClientKind();
// NOLINTEND(readability-redundant-declaration)

std::span<const ClientKind> ListClientKinds() {
  static const ClientKind kKinds[] = {
      MakeDifferentialClientKind(),   {.name = "indistinguishability"},
      MakeSiameseClientKind(),        MakeRegressionClientKind(),
      MakeAuditClientKind(),          MakePredictionClientKind(),
      MakeClassificationClientKind(), {.name = "scoring"},
  };
  return kKinds;
}

}  // namespace discern
