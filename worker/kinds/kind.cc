#include "worker/kinds/kind.h"

#include <algorithm>

#include "absl/log/check.h"

namespace discern {

const WorkerKind& GetWorkerKind(const v1::Spec& spec) {
  const std::string_view name = GetKind(spec).name;
  const std::span<const WorkerKind> kinds = ListWorkerKinds();
  const auto kind = std::ranges::find(kinds, name, &WorkerKind::name);
  CHECK(kind != kinds.end()) << "worker/kinds/registry.cc has no row for " << name;
  return *kind;
}

std::unique_ptr<TaskModule> MakeTaskModule(const TaskContext& context) {
  return GetWorkerKind(context.spec).make_task(context);
}

}  // namespace discern
