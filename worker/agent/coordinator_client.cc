#include "worker/agent/coordinator_client.h"

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "common/base/crypto.h"
#include "common/base/interrupt.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {
namespace {

constexpr absl::Duration kCallTimeout = absl::Seconds(30);
constexpr absl::Duration kTransferTimeout = absl::Hours(1);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(250);
constexpr int64_t kMaxTransferFailures = 10;
constexpr int kReportsPerCall = 1000;

// Returns whether the server has rejected the request, so that a retry would get the same error.
bool IsPermanentError(const absl::Status& status) {
  return absl::IsAborted(status) || absl::IsInvalidArgument(status) || absl::IsUnauthenticated(status) ||
         absl::IsPermissionDenied(status) || absl::IsUnimplemented(status);
}

}  // namespace

CoordinatorClient::CoordinatorClient(const Channel& channel, const v1::Worker& worker, std::stop_token stop,
                                     int64_t attempt_id, const PluginDirectoryWatcher* plugins)
    : channel_(channel), stub_(channel.transport()), stop_(std::move(stop)), plugins_(plugins) {
  *pending_request_.mutable_worker() = worker;
  pending_request_.set_attempt_id(attempt_id);
}

absl::Status CoordinatorClient::CallWithRetry(absl::FunctionRef<absl::Status()> call, int64_t max_failures,
                                              bool retry_if_disk_full) {
  for (bool is_first_try = true; !stop_.stop_requested(); is_first_try = false) {
    absl::Status status = call();
    // A server that shuts down cancels its calls.
    const bool is_transient = IsConnectionError(status) || absl::IsCancelled(status) ||
                              (retry_if_disk_full && absl::IsResourceExhausted(status));
    if (status.ok() || IsPermanentError(status) || (!is_transient && --max_failures == 0)) return status;
    LOG_IF(WARNING, is_first_try && !stop_.stop_requested())
        << "Waiting for the server: " << EscapeControlCharacters(status.message());
    SleepUnlessStopped(stop_, kRetryDelay);
  }
  return absl::CancelledError("the worker is stopping");
}

absl::StatusOr<v1::LeaseTrialResponse> CoordinatorClient::WaitForLease() {
  v1::LeaseTrialRequest request;
  *request.mutable_worker() = pending_request_.worker();
  v1::LeaseTrialResponse response;
  while (!response.has_lease() && !response.drained()) {
    RETURN_IF_ERROR(CallWithRetry([&] {
      if (plugins_ != nullptr) plugins_->SetPlugins(*request.mutable_worker());
      CallContext context(channel_, kCallTimeout, stop_);
      return FromGrpcStatus(stub_.LeaseTrial(&context, request, &response));
    }));
  }
  return response;
}

absl::Status CoordinatorClient::DownloadInChunks(const v1::Artifact& input,
                                                 absl::FunctionRef<absl::Status()> start,
                                                 absl::FunctionRef<absl::Status(std::string_view)> consume) {
  v1::DownloadInputRequest request;
  request.set_worker(pending_request_.worker().name());
  request.set_attempt_id(pending_request_.attempt_id());
  request.set_name(input.name());
  // An error of the local disk ends the download with no retry, so it is kept apart from the call's status.
  absl::Status local_status;
  const auto download = [&] {
    CallContext context(channel_, kTransferTimeout, stop_);
    const auto stream = stub_.DownloadInput(&context, request);
    Sha256 hash;
    local_status = start();
    for (v1::DownloadInputResponse part; local_status.ok() && stream->Read(&part); hash.Update(part.chunk()))
      local_status = consume(part.chunk());
    if (!local_status.ok()) context.TryCancel();
    const absl::Status rpc_status = FromGrpcStatus(stream->Finish());
    if (!local_status.ok()) return absl::OkStatus();
    RETURN_IF_ERROR(rpc_status);
    if (hash.Finish() == input.sha256()) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat("the server's copy of the ", input.name(), " does not match its checksum"));
  };
  RETURN_IF_ERROR(CallWithRetry(download, kMaxTransferFailures));
  return local_status;
}

absl::StatusOr<std::string> CoordinatorClient::Download(const v1::Artifact& input) {
  std::string content;
  const auto start = [&] {
    content.clear();
    return absl::OkStatus();
  };
  const auto append = [&](std::string_view chunk) {
    content += chunk;
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(DownloadInChunks(input, start, append));
  return content;
}

absl::StatusOr<ScratchFile> CoordinatorClient::DownloadToFile(
    const v1::Artifact& input, absl::FunctionRef<absl::StatusOr<ScratchFile>()> create_file) {
  absl::StatusOr<ScratchFile> file;
  const auto start = [&] { return (file = create_file()).status(); };
  RETURN_IF_ERROR(
      DownloadInChunks(input, start, [&](std::string_view chunk) { return file->Append(chunk); }));
  return file;
}

absl::Status CoordinatorClient::UploadArtifact(const std::string& file_name, std::string_view content) {
  v1::UploadArtifactRequest part;
  part.set_file_name(file_name);
  part.set_sha256(Sha256().Update(content).Finish());
  return UploadInChunks(std::move(part), content, kMaxTransferFailures);
}

absl::Status CoordinatorClient::UploadCheckpoint(std::string_view content, const std::string& sha256) {
  v1::UploadArtifactRequest part;
  part.set_checkpoint(true);
  part.set_sha256(sha256);
  return UploadInChunks(std::move(part), content, /*max_failures=*/1);
}

absl::Status CoordinatorClient::UploadInChunks(v1::UploadArtifactRequest part, std::string_view content,
                                               int64_t max_failures) {
  part.set_worker(pending_request_.worker().name());
  part.set_attempt_id(pending_request_.attempt_id());
  const auto upload = [&] {
    CallContext context(channel_, kTransferTimeout, stop_);
    v1::UploadArtifactResponse response;
    return FromGrpcStatus(SendInChunks(*stub_.UploadArtifact(&context, &response), part, content));
  };
  return CallWithRetry(upload, max_failures, /*retry_if_disk_full=*/!part.checkpoint());
}

absl::Status CoordinatorClient::AddReport(v1::Report report) {
  *pending_request_.add_reports() = std::move(report);
  return pending_request_.reports_size() < kReportsPerCall ? absl::OkStatus() : FlushReports();
}

absl::Status CoordinatorClient::FlushReports() {
  if (plugins_ != nullptr) plugins_->SetPlugins(*pending_request_.mutable_worker());
  RETURN_IF_ERROR(CallWithRetry([&] {
    CallContext context(channel_, kCallTimeout, stop_);
    v1::ReportAttemptResponse response;
    return FromGrpcStatus(stub_.ReportAttempt(&context, pending_request_, &response));
  }));
  pending_request_.set_offset(pending_request_.offset() + pending_request_.reports_size());
  pending_request_.clear_reports();
  return absl::OkStatus();
}

}  // namespace discern
