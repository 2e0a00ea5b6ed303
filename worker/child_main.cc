#include "worker/child_main.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "absl/log/check.h"
#include "common/base/interrupt.h"
#include "common/base/mutex.h"
#include "common/base/text.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "worker/agent/child.h"
#include "worker/runtime/device.h"
#include "worker/runtime/watchdog.h"

namespace discern {
namespace {

// How often the agent is told whether ReportProgress has been called.
constexpr absl::Duration kProgressReportInterval = absl::Milliseconds(250);

// Set by the SIGTERM handler.
std::atomic<bool> stop_requested = false;

// Sends the message whose fields `fill` sets. Thread-safe.
void SendToAgent(absl::FunctionRef<void(v1::ChildMessage&)> fill) {
  static Mutex descriptor_mutex;
  v1::ChildMessage message;
  fill(message);
  const MutexLock lock(descriptor_mutex);
  CHECK(google::protobuf::util::SerializeDelimitedToFileDescriptor(message, kChildMessageDescriptor));
}

// Forwards a trial's reports to the agent.
class PipeListener : public TrialListener {
 public:
  void OnLog(const std::string& line) override {
    SendToAgent([&](v1::ChildMessage& message) { message.mutable_report()->set_log(line); });
  }

  void OnFirstStep(uint64_t step) override {
    SendToAgent([&](v1::ChildMessage& message) { message.mutable_report()->set_first_step(step); });
  }

  void OnMetric(const v1::MetricPoint& point) override {
    SendToAgent([&](v1::ChildMessage& message) { *message.mutable_report()->mutable_metric() = point; });
  }

  void OnCheckpoint(const std::string& content) override {
    SplitCheckpoint(content, [](const v1::ChildMessage& part) {
      SendToAgent([&](v1::ChildMessage& message) { message = part; });
    });
  }

  void OnFile(const std::string& name, const std::string& content) override {
    SendToAgent([&](v1::ChildMessage& message) {
      message.mutable_file()->set_name(name);
      message.mutable_file()->set_content(content);
    });
  }

  bool IsStopRequested() const override { return stop_requested; }
};

// Returns the report that ends the attempt. RunTrial documents the status codes.
v1::Report MakeOutcomeReport(const absl::StatusOr<v1::Result>& result) {
  v1::Report outcome;
  const std::string error = EscapeControlCharacters(result.status().message(), kMaxLineBytes);
  if (result.ok()) {
    *outcome.mutable_result() = *result;
  } else if (absl::IsCancelled(result.status())) {
    outcome.mutable_release();
  } else if (absl::IsResourceExhausted(result.status())) {
    outcome.set_too_large(error);
  } else if (absl::IsInternal(result.status())) {
    outcome.set_crash(error);
  } else {
    outcome.set_failure(error);
  }
  return outcome;
}

}  // namespace

void RunChild(const Slot& slot, int thread_count) {
  // The process is started through /proc/self/exe, so its name would otherwise be "exe".
  prctl(PR_SET_NAME, "discern-worker");
  // A second SIGTERM must not kill the process, since both Slurm and the agent may send one.
  std::signal(SIGTERM, [](int /*signal*/) { stop_requested = true; });
  PrepareProcess(slot.backend.device, thread_count);
  google::protobuf::io::FileInputStream input(STDIN_FILENO);
  v1::Assignment assignment;
  if (!google::protobuf::util::ParseDelimitedFromZeroCopyStream(&assignment, &input, nullptr)) return;

  const std::jthread progress_reporter([](const std::stop_token& stop) {
    while (SleepUnlessStopped(stop, kProgressReportInterval)) {
      if (made_progress.exchange(false))
        SendToAgent([](v1::ChildMessage& message) { message.set_made_progress(true); });
    }
  });
  PipeListener listener;
  const v1::Report outcome = MakeOutcomeReport(RunTrial(assignment, slot, listener));
  SendToAgent([&](v1::ChildMessage& message) { *message.mutable_report() = outcome; });
}

}  // namespace discern
