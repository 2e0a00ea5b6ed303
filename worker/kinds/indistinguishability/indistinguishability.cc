// The indistinguishability kind, which needs only the shared classification task.

#include "worker/kinds/kind.h"
#include "worker/tasks/classification_task.h"

namespace discern {

WorkerKind MakeIndistinguishabilityWorkerKind() {
  return {.name = "indistinguishability", .make_task = MakeTask<ClassificationTask>};
}

}  // namespace discern
