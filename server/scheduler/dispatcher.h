#pragma once

#include <condition_variable>
#include <functional>
#include <span>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/mutex.h"
#include "discern/v1/worker_service.pb.h"

namespace discern {

// A pending LeaseTrial call.
struct LeaseCall {
  // Must stay valid until `respond` is called.
  const v1::Worker* worker;
  // Returns whether the worker has cancelled the call.
  std::function<bool()> is_cancelled;
  // Completes the call. Called once, from any thread, and must not block.
  std::function<void(absl::StatusOr<v1::LeaseTrialResponse>)> respond;
  // Filled in by Dispatcher::AssignFunction.
  v1::LeaseTrialResponse response = {};
  // Set by Dispatcher::Add.
  std::chrono::steady_clock::time_point deadline = {};
};

// Holds the long-polling LeaseTrial calls on one thread, and serves many of them with one commit.
// Thread-safe.
class Dispatcher {
 public:
  // Sets a lease in the response of as many calls as possible, in order. On an error, none of the leases is
  // valid.
  using AssignFunction = std::function<absl::Status(std::span<LeaseCall>)>;

  // A call that has waited for `long_poll_timeout` gets a response with no lease.
  Dispatcher(AssignFunction assign, absl::Duration long_poll_timeout);
  ~Dispatcher() { Stop(); }

  void Add(LeaseCall call);
  // Makes the dispatcher retry every waiting call.
  void NotifyWorkQueued();
  // Fails all current and future calls with UNAVAILABLE.
  void Stop();

 private:
  void Run();

  const AssignFunction assign_;
  const absl::Duration long_poll_timeout_;

  Mutex mutex_;
  std::vector<LeaseCall> new_calls_ ABSL_GUARDED_BY(mutex_);
  bool has_queued_work_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;

  // Wakes `thread_` when a guarded member changes.
  std::condition_variable condition_;
  std::jthread thread_;
};

}  // namespace discern
