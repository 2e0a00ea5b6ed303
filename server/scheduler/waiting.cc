#include "server/scheduler/waiting.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/planning/requirements.h"

namespace discern {

void SetWaitReason(std::span<const WorkerRegistry::Entry> workers, std::string_view requirements,
                   v1::Trial& trial) {
  if (trial.state() != v1::STATE_QUEUED) return;
  std::set<std::string> unmet_requirements;
  // These count only the workers that meet the requirements. The busy ones are among the active ones.
  size_t active_count = 0;
  size_t inactive_count = 0;
  size_t busy_count = 0;
  for (const WorkerRegistry::Entry& entry : workers) {
    if (const std::string unmet = FindUnmetRequirement(entry.worker, requirements); !unmet.empty()) {
      unmet_requirements.insert(unmet);
    } else if (entry.worker.standing() != v1::Worker::STANDING_ACTIVE) {
      ++inactive_count;
    } else {
      ++active_count;
      if (!entry.worker.trial().empty()) ++busy_count;
    }
  }
  if (busy_count < active_count) {
    trial.set_wait_reason(v1::Trial::WAIT_REASON_LEASE_PENDING);
    trial.set_waiting("a worker is about to take it");
  } else if (active_count > 0) {
    trial.set_wait_reason(v1::Trial::WAIT_REASON_WORKERS_BUSY);
    trial.set_waiting(absl::StrCat("the ", FormatCount(active_count, "worker"), " that can run it ",
                                   active_count == 1 ? "is" : "are", " busy"));
  } else if (inactive_count > 0) {
    trial.set_wait_reason(v1::Trial::WAIT_REASON_NO_ACTIVE_WORKER);
    // Released clients recognize this reason and the next two by the prefix "no ".
    trial.set_waiting("no worker can run it but those that are draining, or paused after crashes");
  } else if (!unmet_requirements.empty()) {
    trial.set_wait_reason(v1::Trial::WAIT_REASON_NO_CAPABLE_WORKER);
    trial.set_waiting("no connected worker has " + absl::StrJoin(unmet_requirements, " and "));
  } else {
    trial.set_wait_reason(v1::Trial::WAIT_REASON_NO_WORKER);
    trial.set_waiting("no worker is connected");
  }
}

}  // namespace discern
