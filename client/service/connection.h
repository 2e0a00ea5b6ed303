#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "common/rpc/channel.h"
#include "discern/v1/experiment_service.grpc.pb.h"

namespace discern {

// Selects a server. If `access_file` is empty, it is the local one on `state_directory`, or if that is empty
// too, on the default state directory.
struct ServerOptions {
  std::filesystem::path access_file;
  std::filesystem::path state_directory;
};

// A client of ExperimentService that handles paging, retries and stream resumption. Each `id` is an
// experiment's id or resource name. A returned experiment has all its trials, unless stated otherwise. Error
// messages are meant for the user. Not thread-safe.
class Connection {
 public:
  // Starts the local service if `server` selects it and it is not running. Installs `plugin_files` for the
  // local worker and waits until it has them; with a remote server, they are INVALID_ARGUMENT.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(
      const ServerOptions& server, std::span<const std::filesystem::path> plugin_files = {});

  bool is_local() const { return !state_directory_.empty(); }

  absl::StatusOr<v1::Experiment> SubmitExperiment(const v1::Spec& spec, int priority);
  absl::StatusOr<v1::Experiment> GetExperiment(const std::string& id);
  absl::StatusOr<std::vector<v1::Experiment>> GetExperiments(std::span<const std::string> ids);
  absl::StatusOr<v1::Trial> GetTrial(const std::string& id, int64_t trial_number);
  absl::StatusOr<v1::Experiment> CancelExperiment(const std::string& id);
  absl::StatusOr<v1::Experiment> RetryExperiment(const std::string& id);
  absl::Status DeleteExperiment(const std::string& id);
  absl::Status DrainWorker(const std::string& worker);
  // Returns up to `limit` experiments, newest first, without their trials.
  absl::StatusOr<std::vector<v1::Experiment>> ListExperiments(const v1::ListExperimentsRequest& filters,
                                                              size_t limit);
  absl::StatusOr<std::vector<v1::Event>> ListEvents(const std::string& id, v1::ListEventsRequest::Type type);
  absl::StatusOr<v1::SampleMetricsResponse> SampleMetrics(const std::string& id,
                                                          std::span<const uint32_t> trial_numbers);
  absl::StatusOr<std::vector<v1::Worker>> ListWorkers();

  // Passes each event to `on_events` exactly once, until the experiment ends, and reconnects after an outage.
  // Returns CANCELLED if `stop` is requested.
  absl::Status StreamEvents(const std::string& id, const std::stop_token& stop,
                            absl::FunctionRef<void(const v1::WatchExperimentResponse&)> on_events);

  // Calls `on_chunk` for each chunk that is sent. Ends early if the server already has the data.
  absl::Status UploadData(const std::string& sha256, std::string_view data,
                          const std::function<void(size_t bytes_left)>& on_chunk = nullptr);
  // Writes `path` atomically. Returns DATA_LOSS, and writes nothing, if the SHA-256 does not match.
  absl::Status DownloadArtifact(const v1::Artifact& artifact, const std::filesystem::path& path, mode_t mode);

 private:
  using Stub = v1::ExperimentService::Stub;
  template <class Request, class Response>
  using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

  Connection(Channel channel, std::filesystem::path state_directory, UniqueFd client_lock);

  // Retries on UNAVAILABLE, which is safe because every method is idempotent.
  template <class Request, class Response>
  absl::StatusOr<Response> CallWithRetry(Method<Request, Response> method, const Request& request);
  // Calls a List method for each page, and returns up to `limit` of the responses' `items`.
  template <class Item, class Request, class Response>
  absl::StatusOr<std::vector<Item>> ListAllPages(
      Method<Request, Response> method, Request request,
      google::protobuf::RepeatedPtrField<Item>* (Response::*items)(), size_t limit = SIZE_MAX);
  // Fetches the trials of an `experiment` that has too many for one response. Passes an error through.
  absl::StatusOr<v1::Experiment> FetchRemainingTrials(absl::StatusOr<v1::Experiment> experiment);
  absl::Status WaitForPlugin(const std::string& sha256);
  // Converts `status`, and names the server or its log file in an access or connection error.
  absl::Status ToUserStatus(const grpc::Status& status) const;

  Channel channel_;
  Stub stub_;
  // Empty for a remote server.
  std::filesystem::path state_directory_;
  // Keeps the local service running.
  UniqueFd client_lock_;
};

}  // namespace discern
