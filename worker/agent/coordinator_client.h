#pragma once

#include <stop_token>

#include "common/base/large_file.h"
#include "common/rpc/channel.h"
#include "discern/v1/worker_service.grpc.pb.h"
#include "worker/agent/plugin_directory_watcher.h"

namespace discern {

// The client of v1::WorkerService for one slot. Each method retries while the server is unavailable or its
// disk is full, and returns CANCELLED after `stop`. ABORTED means that the worker no longer holds the
// attempt's lease. For use by one thread.
class CoordinatorClient {
 public:
  // `channel` and `plugins`, which may be null, must outlive the client. Lease and report calls tell the
  // server the current plug-ins. Every method but WaitForLease needs `attempt_id`.
  CoordinatorClient(const Channel& channel, const v1::Worker& worker, std::stop_token stop,
                    int64_t attempt_id = 0, const PluginDirectoryWatcher* plugins = nullptr);

  // Blocks until the response has a lease or says that the worker is drained.
  absl::StatusOr<v1::LeaseTrialResponse> WaitForLease();

  // Returns the content of `input`, or DATA_LOSS if it does not match its checksum.
  absl::StatusOr<std::string> Download(const v1::Artifact& input);
  // Like Download, but each retry writes to a new file from `create_file`.
  absl::StatusOr<ScratchFile> DownloadToFile(const v1::Artifact& input,
                                             absl::FunctionRef<absl::StatusOr<ScratchFile>()> create_file);
  absl::Status UploadArtifact(const std::string& file_name, std::string_view content);
  // Does not retry if the server's disk is full, because training will soon produce a newer checkpoint.
  absl::Status UploadCheckpoint(std::string_view content, const std::string& sha256);

  // Buffers `report`, and flushes if the buffer is full.
  absl::Status AddReport(v1::Report report);
  // Returns once the server has stored every buffered report. With none buffered, the call is a heartbeat.
  absl::Status FlushReports();

 private:
  // Repeats `call` until it succeeds, fails permanently, or has failed `max_failures` times. An outage is not
  // counted as a failure, nor with `retry_if_disk_full` is RESOURCE_EXHAUSTED.
  absl::Status CallWithRetry(absl::FunctionRef<absl::Status()> call, int64_t max_failures = INT64_MAX,
                             bool retry_if_disk_full = true);
  // Passes each chunk of `input` to `consume`. Calls `start` before the first chunk of every retry.
  absl::Status DownloadInChunks(const v1::Artifact& input, absl::FunctionRef<absl::Status()> start,
                                absl::FunctionRef<absl::Status(std::string_view)> consume);
  // `part` has the fields of the stream's first message.
  absl::Status UploadInChunks(v1::UploadArtifactRequest part, std::string_view content, int64_t max_failures);

  const Channel& channel_;
  v1::WorkerService::Stub stub_;
  const std::stop_token stop_;
  const PluginDirectoryWatcher* const plugins_;
  // Holds the reports that the server has not yet acknowledged.
  v1::ReportAttemptRequest pending_request_;
};

}  // namespace discern
