#include "server/scheduler/dispatcher.h"

#include <algorithm>

namespace discern {
namespace {

using Clock = std::chrono::steady_clock;

absl::Status MakeStoppingError() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

Dispatcher::Dispatcher(AssignFunction assign, absl::Duration long_poll_timeout)
    : assign_(std::move(assign)), long_poll_timeout_(long_poll_timeout), thread_(&Dispatcher::Run, this) {}

void Dispatcher::Add(LeaseCall call) {
  if (const MutexLock lock(mutex_); !stopped_) {
    call.deadline = Clock::now() + absl::ToChronoNanoseconds(long_poll_timeout_);
    new_calls_.push_back(std::move(call));
    condition_.notify_one();
    return;
  }
  call.respond(MakeStoppingError());
}

void Dispatcher::NotifyWorkQueued() {
  const MutexLock lock(mutex_);
  has_queued_work_ = true;
  condition_.notify_one();
}

void Dispatcher::Stop() {
  const MutexLock lock(mutex_);
  stopped_ = true;
  condition_.notify_one();
}

void Dispatcher::Run() {
  // Ordered by arrival, and so by deadline.
  std::vector<LeaseCall> waiting_calls;
  while (true) {
    size_t first_untried = 0;
    bool stopped = false;
    {
      MutexLock lock(mutex_);
      condition_.wait_until(
          lock, waiting_calls.empty() ? Clock::now() + std::chrono::hours(1) : waiting_calls[0].deadline,
          [this] {
            mutex_.AssertHeld();
            return stopped_ || has_queued_work_ || !new_calls_.empty();
          });
      // Retries the calls that were already waiting only if work has been queued since. Otherwise tries only
      // the new calls.
      first_untried = std::exchange(has_queued_work_, false) ? 0 : waiting_calls.size();
      std::ranges::move(std::exchange(new_calls_, {}), std::back_inserter(waiting_calls));
      stopped = stopped_;
    }

    absl::Status status = stopped ? MakeStoppingError() : absl::OkStatus();
    if (!stopped && first_untried < waiting_calls.size())
      status = assign_(std::span(waiting_calls).subspan(first_untried));
    std::erase_if(waiting_calls, [&, now = Clock::now()](LeaseCall& call) {
      if (status.ok() && !call.response.has_lease() && now < call.deadline) return false;
      if (status.ok()) {
        call.respond(std::move(call.response));
      } else {
        call.respond(status);
      }
      return true;
    });
    if (stopped) return;
  }
}

}  // namespace discern
