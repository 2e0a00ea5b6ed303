#include "client/service/connection.h"

#include "absl/strings/str_cat.h"
#include "client/output/files.h"
#include "client/service/local_service.h"
#include "client/service/plugins.h"
#include "common/base/crypto.h"
#include "common/base/interrupt.h"
#include "common/base/status.h"
#include "common/base/stopwatch.h"
#include "common/rpc/state_directory.h"

namespace discern {
namespace {

constexpr absl::Duration kCallTimeout = absl::Seconds(30);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(250);
constexpr int kMaxCallAttempts = 3;
constexpr int kRequestIdBytes = 16;
// How long StreamEvents tries to reconnect. An operator may restart a remote server, but not the local one.
constexpr double kRemoteReconnectSeconds = 3600;
constexpr double kLocalReconnectSeconds = 5;
// How long ListWorkers waits for the local service's worker to register.
constexpr double kWorkerStartSeconds = 3;

std::string ToExperimentName(const std::string& id) {
  return id.starts_with("experiments/") ? id : "experiments/" + id;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(
    const ServerOptions& server, std::span<const std::filesystem::path> plugin_files) {
  std::filesystem::path directory;
  UniqueFd client_lock;
  std::vector<std::string> plugin_digests;
  if (!server.access_file.empty() && !plugin_files.empty()) {
    return absl::InvalidArgumentError(
        "--plugin is for the local service, since a client never sends code; have a "
        "worker's owner put the file in its --plugins directory");
  }
  if (server.access_file.empty()) {
    ASSIGN_OR_RETURN(directory, server.state_directory.empty()
                                    ? GetDefaultStateDirectory()
                                    : std::filesystem::absolute(server.state_directory));
    for (const std::filesystem::path& file : plugin_files) {
      ASSIGN_OR_RETURN(plugin_digests.emplace_back(), InstallPlugin(file, directory));
    }
    ASSIGN_OR_RETURN(client_lock, JoinLocalService(directory));
  }
  ASSIGN_OR_RETURN(Channel channel, Channel::Create(directory.empty() ? server.access_file
                                                                      : directory / kSocketClientAccessFile));
  std::unique_ptr<Connection> connection(
      new Connection(std::move(channel), std::move(directory), std::move(client_lock)));
  for (const std::string& sha256 : plugin_digests) RETURN_IF_ERROR(connection->WaitForPlugin(sha256));
  return connection;
}

// The local service fails a trial that its worker cannot run, so the worker must have reported the plug-in
// before the trial is submitted.
absl::Status Connection::WaitForPlugin(const std::string& sha256) {
  for (const Stopwatch stopwatch; absl::Seconds(stopwatch.GetElapsedSeconds()) < kCallTimeout;
       absl::SleepFor(kRetryDelay)) {
    ASSIGN_OR_RETURN(const std::vector<v1::Worker> workers, ListWorkers());
    for (const v1::Worker& worker : workers) {
      if (std::ranges::contains(worker.plugins(), sha256, &v1::Plugin::sha256)) return absl::OkStatus();
    }
  }
  return absl::UnavailableError("no worker has loaded the plug-in from " +
                                (state_directory_ / kPluginDirectory).string());
}

Connection::Connection(Channel channel, std::filesystem::path state_directory, UniqueFd client_lock)
    : channel_(std::move(channel)),
      stub_(channel_.transport()),
      state_directory_(std::move(state_directory)),
      client_lock_(std::move(client_lock)) {}

absl::Status Connection::ToUserStatus(const grpc::Status& status) const {
  absl::Status converted = FromGrpcStatus(status);
  const std::string server = "the server at " + channel_.access().address();
  if (absl::IsUnauthenticated(converted) || absl::IsPermissionDenied(converted)) {
    return {converted.code(), absl::StrCat("no access to ", server, ": ", converted.message())};
  }
  if (!IsConnectionError(converted)) return converted;
  if (is_local())
    return absl::UnavailableError("lost the local service; see " +
                                  (state_directory_ / kServiceLogFile).string());
  return absl::UnavailableError(absl::StrCat("cannot reach ", server, ": ", converted.message()));
}

template <class Request, class Response>
absl::StatusOr<Response> Connection::CallWithRetry(Method<Request, Response> method, const Request& request) {
  for (int attempt_count = 1;; ++attempt_count) {
    CallContext context(channel_, kCallTimeout);
    Response response;
    const grpc::Status status = (stub_.*method)(&context, request, &response);
    if (status.ok()) return response;
    if (status.error_code() != grpc::StatusCode::UNAVAILABLE || attempt_count == kMaxCallAttempts)
      return ToUserStatus(status);
    absl::SleepFor(kRetryDelay);
  }
}

template <class Item, class Request, class Response>
absl::StatusOr<std::vector<Item>> Connection::ListAllPages(
    Method<Request, Response> method, Request request,
    google::protobuf::RepeatedPtrField<Item>* (Response::*items)(), size_t limit) {
  std::vector<Item> all_items;
  do {
    request.set_page_size(static_cast<int32_t>(std::min<size_t>(limit - all_items.size(), INT32_MAX)));
    ASSIGN_OR_RETURN(Response response, CallWithRetry(method, request));
    std::ranges::move(*(response.*items)(), std::back_inserter(all_items));
    request.set_page_token(response.next_page_token());
  } while (!request.page_token().empty() && all_items.size() < limit);
  return all_items;
}

absl::StatusOr<v1::Experiment> Connection::FetchRemainingTrials(absl::StatusOr<v1::Experiment> experiment) {
  if (!experiment.ok() || std::cmp_equal(experiment->trials_size(), experiment->trial_count()))
    return experiment;
  v1::ListTrialsRequest request;
  request.set_parent(experiment->name());
  ASSIGN_OR_RETURN(std::vector<v1::Trial> trials,
                   ListAllPages(&Stub::ListTrials, request, &v1::ListTrialsResponse::mutable_trials));
  experiment->mutable_trials()->Assign(std::move_iterator(trials.begin()), std::move_iterator(trials.end()));
  return experiment;
}

absl::StatusOr<v1::Experiment> Connection::SubmitExperiment(const v1::Spec& spec, int priority) {
  v1::CreateExperimentRequest request;
  *request.mutable_experiment()->mutable_spec() = spec;
  request.mutable_experiment()->set_priority(priority);
  request.set_request_id(GenerateRandomHex(kRequestIdBytes));
  return FetchRemainingTrials(CallWithRetry(&Stub::CreateExperiment, request));
}

absl::StatusOr<v1::Experiment> Connection::GetExperiment(const std::string& id) {
  v1::GetExperimentRequest request;
  request.set_name(ToExperimentName(id));
  return FetchRemainingTrials(CallWithRetry(&Stub::GetExperiment, request));
}

absl::StatusOr<std::vector<v1::Experiment>> Connection::GetExperiments(std::span<const std::string> ids) {
  std::vector<v1::Experiment> experiments;
  for (const std::string& id : ids) {
    ASSIGN_OR_RETURN(experiments.emplace_back(), GetExperiment(id));
  }
  return experiments;
}

absl::StatusOr<v1::Trial> Connection::GetTrial(const std::string& id, int64_t trial_number) {
  v1::GetTrialRequest request;
  request.set_name(absl::StrCat(ToExperimentName(id), "/trials/", trial_number));
  return CallWithRetry(&Stub::GetTrial, request);
}

absl::StatusOr<v1::SampleMetricsResponse> Connection::SampleMetrics(const std::string& id,
                                                                    std::span<const uint32_t> trial_numbers) {
  v1::SampleMetricsRequest request;
  request.set_parent(ToExperimentName(id));
  request.mutable_trials()->Assign(trial_numbers.begin(), trial_numbers.end());
  return CallWithRetry(&Stub::SampleMetrics, request);
}

absl::StatusOr<v1::Experiment> Connection::CancelExperiment(const std::string& id) {
  v1::CancelExperimentRequest request;
  request.set_name(ToExperimentName(id));
  return FetchRemainingTrials(CallWithRetry(&Stub::CancelExperiment, request));
}

absl::StatusOr<v1::Experiment> Connection::RetryExperiment(const std::string& id) {
  v1::RetryExperimentRequest request;
  request.set_name(ToExperimentName(id));
  return FetchRemainingTrials(CallWithRetry(&Stub::RetryExperiment, request));
}

absl::Status Connection::DeleteExperiment(const std::string& id) {
  v1::DeleteExperimentRequest request;
  request.set_name(ToExperimentName(id));
  request.set_request_id(GenerateRandomHex(kRequestIdBytes));
  return CallWithRetry(&Stub::DeleteExperiment, request).status();
}

absl::Status Connection::DrainWorker(const std::string& worker) {
  v1::DrainWorkerRequest request;
  request.set_name(worker.starts_with("workers/") ? worker : "workers/" + worker);
  return CallWithRetry(&Stub::DrainWorker, request).status();
}

absl::StatusOr<std::vector<v1::Experiment>> Connection::ListExperiments(
    const v1::ListExperimentsRequest& filters, size_t limit) {
  return ListAllPages(&Stub::ListExperiments, filters, &v1::ListExperimentsResponse::mutable_experiments,
                      limit);
}

absl::StatusOr<std::vector<v1::Event>> Connection::ListEvents(const std::string& id,
                                                              v1::ListEventsRequest::Type type) {
  v1::ListEventsRequest request;
  request.set_parent(ToExperimentName(id));
  request.set_type(type);
  return ListAllPages(&Stub::ListEvents, request, &v1::ListEventsResponse::mutable_events);
}

absl::StatusOr<std::vector<v1::Worker>> Connection::ListWorkers() {
  for (const Stopwatch stopwatch;; absl::SleepFor(kRetryDelay)) {
    auto workers =
        ListAllPages(&Stub::ListWorkers, v1::ListWorkersRequest(), &v1::ListWorkersResponse::mutable_workers);
    // A local service that has just started is still loading its worker.
    if (!is_local() || !workers.ok() || !workers->empty() ||
        stopwatch.GetElapsedSeconds() > kWorkerStartSeconds)
      return workers;
  }
}

absl::Status Connection::StreamEvents(const std::string& id, const std::stop_token& stop,
                                      absl::FunctionRef<void(const v1::WatchExperimentResponse&)> on_events) {
  v1::WatchExperimentRequest request;
  request.set_name(ToExperimentName(id));
  Stopwatch outage_stopwatch;
  do {
    CallContext context(channel_, absl::InfiniteDuration(), stop);
    const auto stream = stub_.WatchExperiment(&context, request);
    bool received_response = false;
    for (v1::WatchExperimentResponse response; stream->Read(&response); received_response = true) {
      request.set_resume_token(response.resume_token());
      on_events(response);
    }
    grpc::Status status = stream->Finish();
    if (stop.stop_requested()) break;
    // A server that shuts down cancels its streams.
    if (status.error_code() == grpc::StatusCode::CANCELLED)
      status = {grpc::StatusCode::UNAVAILABLE, "it stopped"};
    if (received_response) outage_stopwatch = Stopwatch();
    if (!IsConnectionError(FromGrpcStatus(status)) ||
        outage_stopwatch.GetElapsedSeconds() >
            (is_local() ? kLocalReconnectSeconds : kRemoteReconnectSeconds)) {
      return ToUserStatus(status);
    }
  } while (SleepUnlessStopped(stop, kRetryDelay));
  return absl::CancelledError("interrupted");
}

absl::Status Connection::UploadData(const std::string& sha256, std::string_view data,
                                    const std::function<void(size_t)>& on_chunk) {
  v1::UploadDataRequest message;
  message.set_sha256(sha256);
  CallContext context(channel_, absl::InfiniteDuration());
  v1::UploadDataResponse response;
  return ToUserStatus(SendInChunks(*stub_.UploadData(&context, &response), message, data, on_chunk));
}

absl::Status Connection::DownloadArtifact(const v1::Artifact& artifact, const std::filesystem::path& path,
                                          mode_t mode) {
  ASSIGN_OR_RETURN(const std::filesystem::path target, ResolveOutputPath(path));
  ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(target, mode));
  v1::DownloadArtifactRequest request;
  request.set_name(artifact.name());
  CallContext context(channel_, absl::InfiniteDuration());
  const auto stream = stub_.DownloadArtifact(&context, request);
  Sha256 hash;
  for (v1::DownloadArtifactResponse message; stream->Read(&message);) {
    hash.Update(message.chunk());
    RETURN_IF_ERROR(file.Append(message.chunk()));
  }
  RETURN_IF_ERROR(ToUserStatus(stream->Finish()));
  if (hash.Finish() != artifact.sha256())
    return absl::DataLossError(artifact.name() + " does not match its checksum");
  return file.Commit();
}

}  // namespace discern
