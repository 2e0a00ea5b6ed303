// The agent kills a trial that reports no progress for its stall timeout.
#pragma once

#include <atomic>

namespace discern {

// Set by ReportProgress. A thread of RunChild periodically clears it, and tells the agent if it was set.
inline std::atomic<bool> made_progress = false;

// Every long loop of a trial must call this regularly. Thread-safe and cheap.
inline void ReportProgress() { made_progress.store(true, std::memory_order_relaxed); }

}  // namespace discern
