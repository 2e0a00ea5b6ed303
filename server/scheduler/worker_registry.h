#pragma once

#include <map>
#include <optional>
#include <set>

#include "absl/time/time.h"
#include "common/base/mutex.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// A worker process is paused once this many distinct trials have crashed on it, with no result or checkpoint
// from it in between.
inline constexpr size_t kCrashedTrialsBeforePause = 3;
// The length of a pause, in lease periods.
inline constexpr int kPauseLeasePeriods = 15;

// The connected workers, and whether each may receive trials. A worker is one slot of a worker process;
// pausing and draining apply to a whole process. Parameters named `worker` and `trial` are resource names.
// Thread-safe.
class WorkerRegistry {
 public:
  struct Entry {
    // Increases with the time of the worker's first heartbeat.
    int64_t order = 0;
    absl::Duration time_since_heartbeat;
    v1::Worker worker;
  };

  // A worker is removed after `lease` with no heartbeat. Without `pauses_after_crashes`, no process is ever
  // paused.
  WorkerRegistry(absl::Duration lease, bool pauses_after_crashes)
      : lease_(lease), pauses_after_crashes_(pauses_after_crashes) {}

  // Adds or updates `worker`, which is running `trial`, or is idle if that is "". If `samples_per_second` is
  // std::nullopt, the previous speed is kept.
  void RecordHeartbeat(const v1::Worker& worker, const std::string& trial,
                       std::optional<double> samples_per_second = 0);
  // May pause the worker's process. See kCrashedTrialsBeforePause.
  void RecordCrash(const std::string& worker, const std::string& trial);
  // Also ends a pause of the worker's process.
  void ClearCrashHistory(const std::string& worker);
  void RecordDrained(const std::string& process);
  // Advances the registry's clock by `time`.
  void Tick(absl::Duration time);

  // Returns whether `process` is connected or drained.
  bool HasProcess(const std::string& process) const;
  v1::Worker::Standing GetStanding(const std::string& worker) const;
  // Returns whether an active worker of a process other than that of `worker` meets `requirements`.
  bool CanAnotherProcessRun(const std::string& worker, std::string_view requirements) const;
  // Returns the connected workers with their standings, by increasing `order`.
  std::vector<Entry> List() const;

 private:
  struct CrashHistory {
    std::set<std::string> crashed_trials;
    absl::Duration remaining_pause;
  };

  v1::Worker::Standing GetStandingLocked(const std::string& worker) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const absl::Duration lease_;
  const bool pauses_after_crashes_;

  mutable Mutex mutex_;
  // By resource name.
  std::map<std::string, Entry> workers_ ABSL_GUARDED_BY(mutex_);
  int64_t last_order_ ABSL_GUARDED_BY(mutex_) = 0;
  // These two are keyed by process.
  std::map<std::string, CrashHistory> crash_histories_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> drained_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace discern
