// A fixture with a real server on loopback, and gRPC channels to it as a client and as a worker.
#pragma once

#include "common/base/crypto.h"
#include "common/planning/requirements.h"
#include "common/rpc/channel.h"
#include "discern/v1/experiment_service.grpc.pb.h"
#include "discern/v1/worker_service.grpc.pb.h"
#include "grpcpp/generic/generic_stub.h"
#include "server/server.h"
#include "tests/support.h"

namespace discern {

using Client = v1::ExperimentService::Stub;
using WorkerStub = v1::WorkerService::Stub;

inline constexpr absl::Duration kRpcTimeout = absl::Seconds(30);

inline Server::Options MakeServerOptions(const TemporaryDirectory& directory, const std::string& address) {
  Server::Options options;
  options.state_directory = directory.path();
  options.listen = address;
  return options;
}

class ApiTest : public testing::Test {
 protected:
  template <class Stub, class Request, class Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                                const Request& request) {
    const Channel& channel = std::is_same_v<Stub, Client> ? client_ : worker_;
    CallContext context(channel, kRpcTimeout);
    Response response;
    absl::Status status = FromGrpcStatus((Stub(channel.transport()).*method)(&context, request, &response));
    if (!status.ok()) return status;
    return response;
  }

  absl::StatusOr<v1::Experiment> CreateExperiment(
      const std::string& yaml = "differential: {cipher: speck32/64}") {
    v1::CreateExperimentRequest request;
    *request.mutable_experiment()->mutable_spec() = ParseSpecOrDie(yaml);
    return Call(&Client::CreateExperiment, request);
  }

  absl::Status Cancel(int64_t id) {
    return server_->scheduler().UpdateLifecycle([&](Lifecycle& lifecycle) { return lifecycle.Cancel(id); });
  }

  std::vector<std::string> ReadArtifactContents() const {
    std::vector<std::string> contents;
    for (const auto& entry : std::filesystem::directory_iterator(directory_.path() / "artifacts"))
      contents.push_back(ReadFile(entry.path(), 100).value());
    return contents;
  }

  // Leases a trial into `lease_` as "workers/a", and returns a report request for it with no reports.
  v1::ReportAttemptRequest LeaseTrial() {
    v1::LeaseTrialRequest request;
    request.mutable_worker()->set_name("workers/a");
    for (const std::string& name : ListCapabilities()) request.mutable_worker()->add_catalog(name);
    lease_ = Call(&WorkerStub::LeaseTrial, request).value().lease();
    v1::ReportAttemptRequest report;
    *report.mutable_worker() = request.worker();
    report.set_attempt_id(lease_.attempt_id());
    return report;
  }

  // Uploads the content "abc" with the checksum of `content_to_hash`. An empty `file_name` uploads a
  // checkpoint.
  absl::Status UploadArtifact(const std::string& worker, const std::string& file_name,
                              const std::string& content_to_hash) {
    CallContext context(worker_, kRpcTimeout);
    v1::UploadArtifactResponse response;
    WorkerStub stub(worker_.transport());
    const auto stream = stub.UploadArtifact(&context, &response);
    v1::UploadArtifactRequest part;
    part.set_worker(worker);
    part.set_attempt_id(lease_.attempt_id());
    part.set_file_name(file_name);
    part.set_checkpoint(file_name.empty());
    part.set_sha256(Sha256().Update(content_to_hash).Finish());
    part.set_chunk("ab");
    stream->Write(part);
    part.set_chunk("c");
    stream->Write(part);
    stream->WritesDone();
    return FromGrpcStatus(stream->Finish());
  }

  absl::Status UploadData(const std::string& content) {
    CallContext context(client_, kRpcTimeout);
    v1::UploadDataRequest part;
    part.set_sha256(Sha256().Update(content).Finish());
    v1::UploadDataResponse response;
    Client stub(client_.transport());
    return FromGrpcStatus(SendInChunks(*stub.UploadData(&context, &response), part, content));
  }

  // Submits an experiment and returns its id. It bypasses gRPC, whose channel may be reconnecting after a
  // server restart.
  int64_t SubmitDirectly() {
    v1::CreateExperimentRequest request;
    *request.mutable_experiment()->mutable_spec() = ParseSpecOrDie("differential: {cipher: speck32/64}");
    return server_->scheduler().Submit(request).value();
  }

  // Submits a spec that names the uploaded `content`. It is accepted if experiment 1 has weights.
  absl::StatusOr<v1::Experiment> CreateScoring(const std::string& content) {
    return CreateExperiment("start_from: 1\nscoring: {data: " + Sha256().Update(content).Finish() + "}");
  }

  // Runs a new experiment to success, with the weights "abc".
  void CreateFinishedExperiment() {
    ASSERT_OK(CreateExperiment());
    v1::ReportAttemptRequest report = LeaseTrial();
    ASSERT_OK(UploadArtifact("workers/a", "weights.safetensors", "abc"));
    *report.add_reports()->mutable_result()->mutable_spec() = lease_.spec();
    ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));
  }

  // Calls `method` with one empty message and the bearer `token`, or no token if that is "".
  grpc::StatusCode CallWithToken(const std::string& method, const std::string& token) {
    grpc::ClientContext context;
    if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
    const grpc::Slice empty;
    const grpc::ByteBuffer request(&empty, 1);
    grpc::ByteBuffer response;
    grpc::Status status;
    grpc::CompletionQueue queue;
    const auto call =
        grpc::GenericStub(client_.transport()).PrepareUnaryCall(&context, method, request, &queue);
    call->StartCall();
    call->Finish(&response, &status, nullptr);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    return status.error_code();
  }

  TemporaryDirectory directory_;
  Server::Options options_ = MakeServerOptions(directory_, "127.0.0.1:0");
  std::unique_ptr<Server> server_ = Server::Start(options_).value();
  Channel client_ = Channel::Create(directory_.path() / kClientAccessFile).value();
  Channel worker_ = Channel::Create(directory_.path() / kWorkerAccessFile).value();
  v1::Lease lease_;
};

}  // namespace discern
