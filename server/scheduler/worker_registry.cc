#include "server/scheduler/worker_registry.h"

#include <algorithm>
#include <cmath>

#include "absl/log/log.h"
#include "common/base/text.h"
#include "common/planning/requirements.h"
#include "common/schema/resource_name.h"
#include "google/protobuf/util/time_util.h"

namespace discern {

void WorkerRegistry::RecordHeartbeat(const v1::Worker& worker, const std::string& trial,
                                     std::optional<double> samples_per_second) {
  const MutexLock lock(mutex_);
  Entry& entry = workers_[worker.name()];
  if (entry.order == 0) entry.order = ++last_order_;
  entry.time_since_heartbeat = absl::ZeroDuration();
  const double speed = samples_per_second.value_or(entry.worker.samples_per_second());
  entry.worker = worker;
  entry.worker.set_samples_per_second(std::isfinite(speed) ? speed : 0);
  entry.worker.set_trial(trial);
  *entry.worker.mutable_contact_time() = google::protobuf::util::TimeUtil::GetCurrentTime();
}

void WorkerRegistry::RecordCrash(const std::string& worker, const std::string& trial) {
  const MutexLock lock(mutex_);
  CrashHistory& history = crash_histories_[GetWorkerProcessId(worker)];
  history.crashed_trials.insert(trial);
  if (!pauses_after_crashes_ || history.crashed_trials.size() < kCrashedTrialsBeforePause) return;
  history.remaining_pause = kPauseLeasePeriods * lease_;
  LOG(WARNING) << "Pausing " << EscapeControlCharacters(worker) << " for " << history.remaining_pause
               << ": its trials keep crashing";
}

void WorkerRegistry::ClearCrashHistory(const std::string& worker) {
  const MutexLock lock(mutex_);
  crash_histories_.erase(GetWorkerProcessId(worker));
}

void WorkerRegistry::RecordDrained(const std::string& process) {
  const MutexLock lock(mutex_);
  drained_.insert(process);
}

void WorkerRegistry::Tick(absl::Duration time) {
  const MutexLock lock(mutex_);
  for (auto& [process, history] : crash_histories_) history.remaining_pause -= time;
  for (auto& [name, entry] : workers_) entry.time_since_heartbeat += time;
  std::erase_if(workers_, [&](const auto& name_and_entry) {
    return name_and_entry.second.time_since_heartbeat > lease_;
  });
}

bool WorkerRegistry::HasProcess(const std::string& process) const {
  const MutexLock lock(mutex_);
  return drained_.contains(process) || std::ranges::any_of(workers_, [&](const auto& name_and_entry) {
           return GetWorkerProcessId(name_and_entry.first) == process;
         });
}

v1::Worker::Standing WorkerRegistry::GetStanding(const std::string& worker) const {
  const MutexLock lock(mutex_);
  return GetStandingLocked(worker);
}

v1::Worker::Standing WorkerRegistry::GetStandingLocked(const std::string& worker) const {
  const std::string process = GetWorkerProcessId(worker);
  if (drained_.contains(process)) return v1::Worker::STANDING_DRAINING;
  const auto history = crash_histories_.find(process);
  return history != crash_histories_.end() && history->second.remaining_pause > absl::ZeroDuration()
             ? v1::Worker::STANDING_PAUSED
             : v1::Worker::STANDING_ACTIVE;
}

bool WorkerRegistry::CanAnotherProcessRun(const std::string& worker, std::string_view requirements) const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(workers_, [&](const auto& name_and_entry) {
    mutex_.AssertHeld();
    return GetWorkerProcessId(name_and_entry.first) != GetWorkerProcessId(worker) &&
           GetStandingLocked(name_and_entry.first) == v1::Worker::STANDING_ACTIVE &&
           FindUnmetRequirement(name_and_entry.second.worker, requirements).empty();
  });
}

std::vector<WorkerRegistry::Entry> WorkerRegistry::List() const {
  std::vector<Entry> entries;
  const MutexLock lock(mutex_);
  entries.reserve(workers_.size());
  for (const auto& [name, entry] : workers_)
    entries.emplace_back(entry).worker.set_standing(GetStandingLocked(name));
  std::ranges::sort(entries, {}, &Entry::order);
  return entries;
}

}  // namespace discern
