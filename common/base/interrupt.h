#pragma once

#include <stop_token>

#include "absl/time/time.h"

namespace discern {

// Returns a token on which the first SIGINT or SIGTERM requests a stop. A second signal exits the process
// immediately. Call it once, before any other thread starts, since threads must inherit its signal mask.
std::stop_token StopOnInterrupt();

// Sleeps for `duration` and returns true, or returns false as soon as a stop is requested.
bool SleepUnlessStopped(const std::stop_token& stop, absl::Duration duration);

}  // namespace discern
