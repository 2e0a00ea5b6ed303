#include "common/base/interrupt.h"

#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/synchronization/notification.h"

namespace discern {

std::stop_token StopOnInterrupt() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const std::stop_source source;
  std::thread([signals, source] {
    int signal = 0;
    sigwait(&signals, &signal);
    source.request_stop();
    sigwait(&signals, &signal);
    std::_Exit(128 + signal);
  }).detach();
  return source.get_token();
}

bool SleepUnlessStopped(const std::stop_token& stop, absl::Duration duration) {
  absl::Notification stopped;
  const std::stop_callback notify_on_stop(stop, [&] { stopped.Notify(); });
  return !stopped.WaitForNotificationWithTimeout(duration);
}

}  // namespace discern
