// std::mutex with Clang's thread-safety annotations, which libstdc++ lacks. absl::Mutex has them, but
// ThreadSanitizer cannot see its locking in a prebuilt Abseil.
#pragma once

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace discern {

// Declare what it protects with ABSL_GUARDED_BY, and lock it with MutexLock.
class ABSL_LOCKABLE Mutex : public std::mutex {
 public:
  // Tells the analysis that the caller holds the lock, for use in a lambda. It checks nothing at run time.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}
};

// Holds a Mutex for its lifetime. A non-const one can be passed to a condition variable's wait functions.
class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : unique_lock(mutex) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;
};

}  // namespace discern
