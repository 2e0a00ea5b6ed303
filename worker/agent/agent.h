#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "common/rpc/channel.h"
#include "discern/v1/resources.pb.h"
#include "worker/agent/plugin_directory_watcher.h"
#include "worker/agent/upload_cache.h"

namespace discern {

struct AgentOptions {
  // The slot's description, which is sent to the server.
  v1::Worker worker;

  // The arguments that start this program as a child.
  std::vector<std::string> child_command;
  // A child that reports no progress for this long is killed.
  absl::Duration stall_timeout = absl::Minutes(10);
  // After a stop request, the child has half of this to write a checkpoint, and the rest is for uploading it.
  // Slurm and Kubernetes allow 30 seconds.
  absl::Duration shutdown_grace_period = absl::Seconds(24);
  // The plug-ins to offer. May be null.
  const PluginDirectoryWatcher* plugins = nullptr;
  // Shared by the slots of a worker process.
  std::shared_ptr<UploadCache> uploads = std::make_shared<UploadCache>("");
};

// Leases trials one after another and runs each in a child process. Retries while the server is unavailable.
// Returns OK once the worker is drained, or after `stop`, in which case it releases its trial with a
// checkpoint. Calls `on_busy` with true when a trial starts, and false when it ends.
absl::Status RunAgent(const Channel& channel, const AgentOptions& options, const std::stop_token& stop,
                      absl::FunctionRef<void(bool)> on_busy);

}  // namespace discern
