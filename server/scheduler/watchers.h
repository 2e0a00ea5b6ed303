#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "common/base/mutex.h"

namespace discern {

// Notifies the watchers of an experiment when it has new events. Thread-safe.
class Watchers {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;
    // Called with the lock of Watchers held, so it must not block on the network or call into Watchers.
    virtual void OnEventsAvailable() = 0;
  };

  void Add(int64_t experiment, Watcher* watcher) {
    const MutexLock lock(mutex_);
    watchers_[experiment].insert(watcher);
  }

  // After Remove returns, `watcher` is not called again.
  void Remove(int64_t experiment, Watcher* watcher) {
    const MutexLock lock(mutex_);
    watchers_[experiment].erase(watcher);
    if (watchers_[experiment].empty()) watchers_.erase(experiment);
  }

  void Notify(int64_t experiment) {
    const MutexLock lock(mutex_);
    if (const auto found = watchers_.find(experiment); found != watchers_.end()) {
      for (Watcher* watcher : found->second) watcher->OnEventsAvailable();
    }
  }

 private:
  Mutex mutex_;
  // By experiment id.
  std::map<int64_t, std::set<Watcher*>> watchers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace discern
