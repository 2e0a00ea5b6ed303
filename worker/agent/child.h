#pragma once

#include <condition_variable>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/file.h"
#include "common/base/mutex.h"
#include "common/base/process.h"
#include "discern/v1/local.pb.h"

namespace discern {

// The file descriptor to which a child writes length-delimited v1::ChildMessages.
inline constexpr int kChildMessageDescriptor = 3;
// Longer lines of a child's standard output and error are truncated.
inline constexpr size_t kMaxLineBytes = 1000;
// With this many reports queued, the child blocks until they are taken. That is about half a day of training.
inline constexpr size_t kMaxQueuedReports = 100'000;

// Calls `send` with each message that carries a part of the checkpoint `content`, in order.
void SplitCheckpoint(std::string_view content, absl::FunctionRef<void(const v1::ChildMessage&)> send);

// The agent's handle to a trial's child process. The process is started before its trial is leased, so that
// loading LibTorch does not delay the trial, and is killed when this object is destroyed. For use by one
// thread.
class Child {
 public:
  // The child's output since the previous WaitForUpdate.
  struct Update {
    // The reports that do not end the attempt: metric points, log lines and the first step.
    std::vector<v1::Report> reports;
    // The latest complete checkpoint, or "". Every report that preceded it is in this or an earlier update.
    std::string checkpoint;
    // Computed as the parts arrive, because hashing gigabytes between two heartbeats could outlast the lease.
    std::string checkpoint_sha256;
    // Whether the child has sent any message.
    bool made_progress = false;
    // The report that ends the attempt. Set once the process has ended.
    std::optional<v1::Report> outcome;
    // Whether the process crashed with no outcome report, other than by SIGKILL, which comes from outside.
    bool crashed_by_itself = false;
    // The output files. Set only if `outcome` is a result.
    std::vector<v1::ChildMessage::File> files;
  };

  // Starts this program again with the arguments `command`.
  static absl::StatusOr<std::unique_ptr<Child>> Start(const std::vector<std::string>& command);
  ~Child();

  bool IsRunning() { return process_.IsRunning(); }
  // Sends `assignment` to the child, without waiting for it to be read. Call it once.
  void Run(v1::Assignment assignment);
  // Sends SIGTERM, which makes the child write a checkpoint and release its trial.
  void RequestStop();

  // Waits until the process ends or `timeout` passes. Do not call it again after an update with an outcome.
  Update WaitForUpdate(absl::Duration timeout);

 private:
  Child(Process process, UniqueFd input, UniqueFd messages, UniqueFd output);
  void ReadMessages(int descriptor);
  void ReadOutput(int descriptor);
  // Blocks while kMaxQueuedReports are queued.
  void EnqueueReport(v1::Report report);
  // Returns the outcome of a process that ended without reporting one.
  v1::Report MakeExitReport();

  Process process_;
  UniqueFd input_;

  Mutex mutex_;
  Update update_ ABSL_GUARDED_BY(mutex_);
  bool pipes_closed_ ABSL_GUARDED_BY(mutex_) = false;
  // Set by the destructor, to unblock EnqueueReport.
  bool discarding_ ABSL_GUARDED_BY(mutex_) = false;
  std::condition_variable changed_;

  // These three are accessed only by the reader threads until `pipes_closed_`, and only by the owner
  // afterwards.
  std::optional<v1::Report> outcome_;
  std::vector<v1::ChildMessage::File> files_;
  std::string last_output_;

  std::jthread reader_;
  std::jthread writer_;
};

}  // namespace discern
