#include "worker/agent/slots.h"

#include <thread>

#include "absl/log/log.h"
#include "common/base/interrupt.h"
#include "common/base/mutex.h"

namespace discern {
namespace {

constexpr absl::Duration kIdleCheckInterval = absl::Milliseconds(200);

// The state that the threads of RunSlots share.
struct SlotsState {
  Mutex mutex;
  absl::Status first_error ABSL_GUARDED_BY(mutex);
  int busy_count ABSL_GUARDED_BY(mutex) = 0;
  size_t exited_count ABSL_GUARDED_BY(mutex) = 0;
  // When a trial last started or ended.
  absl::Time last_activity ABSL_GUARDED_BY(mutex) = absl::Now();
};

}  // namespace

absl::Status RunSlots(const Channel& channel, std::span<const AgentOptions> slots,
                      absl::Duration idle_timeout, const std::stop_token& stop) {
  std::stop_source stop_agents;
  const std::stop_callback forward_stop(stop, [&] { stop_agents.request_stop(); });
  SlotsState state;
  const auto on_busy = [&](bool is_busy) {
    const MutexLock lock(state.mutex);
    state.busy_count += is_busy ? 1 : -1;
    state.last_activity = absl::Now();
  };

  std::vector<std::jthread> agents;
  for (const AgentOptions& slot : slots) {
    agents.emplace_back([&] {
      const absl::Status status = RunAgent(channel, slot, stop_agents.get_token(), on_busy);
      const MutexLock lock(state.mutex);
      state.first_error.Update(status);
      if (++state.exited_count == slots.size() || !status.ok()) stop_agents.request_stop();
    });
  }
  const auto has_idle_timeout_passed = [&] {
    const MutexLock lock(state.mutex);
    return state.busy_count == 0 && absl::Now() - state.last_activity >= idle_timeout;
  };
  while (SleepUnlessStopped(stop_agents.get_token(), kIdleCheckInterval)) {
    if (!has_idle_timeout_passed()) continue;
    LOG(INFO) << "Exiting after " << idle_timeout << " with no trial";
    stop_agents.request_stop();
  }
  // Joins the threads.
  agents.clear();
  const MutexLock lock(state.mutex);
  return state.first_error;
}

}  // namespace discern
