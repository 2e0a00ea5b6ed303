#pragma once

#include <span>
#include <stop_token>

#include "worker/agent/agent.h"

namespace discern {

// Runs an agent thread for each slot. Returns after `stop`, when an agent fails (with its error), when all
// are drained, or when none has had a trial for `idle_timeout`. Running trials are released.
absl::Status RunSlots(const Channel& channel, std::span<const AgentOptions> slots,
                      absl::Duration idle_timeout, const std::stop_token& stop);

}  // namespace discern
