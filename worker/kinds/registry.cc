// The worker's registry of experiment kinds. It has a row for each kind in common/kinds/registry.cc.

#include "worker/kinds/kind.h"

namespace discern {

// Each is defined in the subdirectory of its name.
// NOLINTBEGIN(readability-redundant-declaration): in a unity build, the definitions may come first.
WorkerKind MakeAuditWorkerKind();
WorkerKind MakeClassificationWorkerKind();
WorkerKind MakeDifferentialWorkerKind();
WorkerKind MakeIndistinguishabilityWorkerKind();
WorkerKind MakePredictionWorkerKind();
WorkerKind MakeRegressionWorkerKind();
WorkerKind MakeScoringWorkerKind();
WorkerKind MakeSiameseWorkerKind();
// NOLINTEND(readability-redundant-declaration)

std::span<const WorkerKind> ListWorkerKinds() {
  static const WorkerKind kKinds[] = {
      MakeAuditWorkerKind(),        MakeClassificationWorkerKind(),
      MakeDifferentialWorkerKind(), MakeIndistinguishabilityWorkerKind(),
      MakePredictionWorkerKind(),   MakeRegressionWorkerKind(),
      MakeScoringWorkerKind(),      MakeSiameseWorkerKind(),
  };
  return kKinds;
}

}  // namespace discern
