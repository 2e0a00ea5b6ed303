#include "discern/v1/worker_service.grpc.pb.h"
#include "server/api/handler.h"
#include "server/api/services.h"
#include "server/api/transfer.h"
#include "server/store/artifacts.h"
#include "server/store/experiments.h"
#include "server/store/inputs.h"
#include "server/store/queue.h"

namespace discern {
namespace {

// Above the largest checkpoint: 250 million float32 weights, for 400 stages and 4 training tensors.
constexpr int64_t kMaxCheckpointBytes = int64_t{512} << 30;

class WorkerService : public v1::WorkerService::WithCallbackMethod_LeaseTrial<v1::WorkerService::Service> {
 public:
  explicit WorkerService(const ServiceContext& context) : context_(context) {}

  grpc::ServerUnaryReactor* LeaseTrial(grpc::CallbackServerContext* rpc, const v1::LeaseTrialRequest* request,
                                       v1::LeaseTrialResponse* response) override {
    grpc::ServerUnaryReactor* reactor = rpc->DefaultReactor();
    context_.scheduler.Lease({&request->worker(), [rpc] { return rpc->IsCancelled(); },
                              [reactor, response](absl::StatusOr<v1::LeaseTrialResponse> result) {
                                if (result.ok()) response->Swap(&*result);
                                reactor->Finish(ToGrpc(result.status()));
                              }});
    return reactor;
  }

  grpc::Status ReportAttempt(grpc::ServerContext* /*context*/, const v1::ReportAttemptRequest* request,
                             v1::ReportAttemptResponse* /*response*/) override {
    return RunHandler([&] { return context_.scheduler.Report(*request); });
  }

  grpc::Status DownloadInput(grpc::ServerContext* /*context*/, const v1::DownloadInputRequest* request,
                             grpc::ServerWriter<v1::DownloadInputResponse>* writer) override {
    return RunHandler([&] {
      std::string file;
      RETURN_IF_ERROR(WithLease(*request, [&](Sql& sql, const store::Attempt& attempt) {
        for (const store::Input& input :
             store::ListInputs(sql, attempt.trial, store::GetTrialSpec(sql, attempt.trial))) {
          if (input.artifact.name() == request->name()) file = input.file;
        }
        return file.empty() ? absl::InvalidArgumentError("the lease has no such input") : absl::OkStatus();
      }));
      return SendFile(context_.artifact_directory() / file, *writer, [&] { return RenewLease(*request); });
    });
  }

  grpc::Status UploadArtifact(grpc::ServerContext* /*context*/,
                              grpc::ServerReader<v1::UploadArtifactRequest>* reader,
                              v1::UploadArtifactResponse* /*response*/) override {
    return RunHandler([&] {
      v1::UploadArtifactRequest first;
      if (!reader->Read(&first)) return absl::InvalidArgumentError("the upload is empty");
      return first.checkpoint() ? ReceiveCheckpoint(*reader, first) : ReceiveArtifact(*reader, first);
    });
  }

 private:
  using Upload = grpc::ServerReader<v1::UploadArtifactRequest>;

  absl::Status WithLease(const auto& request,
                         absl::FunctionRef<absl::Status(Sql&, const store::Attempt&)> work) {
    return context_.scheduler.WithLease(request.attempt_id(), request.worker(), work);
  }

  // Called for each part of a transfer, so that a long transfer does not lose its lease.
  absl::Status RenewLease(const auto& request) {
    return WithLease(request,
                     [](Sql& /*sql*/, const store::Attempt& /*attempt*/) { return absl::OkStatus(); });
  }

  absl::Status ReceiveArtifact(Upload& reader, const v1::UploadArtifactRequest& first) {
    const std::string& name = first.file_name();
    RETURN_IF_ERROR(CheckFileName(name));
    RETURN_IF_ERROR(WithLease(first, [&](Sql& sql, const store::Attempt& attempt) {
      if (store::IsWithinArtifactLimit(sql, attempt.id, name)) return absl::OkStatus();
      return absl::InvalidArgumentError(
          absl::StrCat("an attempt may store ", store::kMaxArtifacts, " files at most"));
    }));
    ASSIGN_OR_RETURN(const int64_t size, ReceiveFile(reader, first,
                                                     store::GetArtifactPath(context_.artifact_directory(),
                                                                            first.attempt_id(), name),
                                                     [&] { return RenewLease(first); }));
    return WithLease(first, [&](Sql& sql, const store::Attempt& attempt) {
      store::PutArtifact(sql, attempt.id, name, size, first.sha256());
      return absl::OkStatus();
    });
  }

  // Each checkpoint gets a new file name, so that the previous one stays valid until this one's row is
  // committed.
  absl::Status ReceiveCheckpoint(Upload& reader, const v1::UploadArtifactRequest& first) {
    RETURN_IF_ERROR(RenewLease(first));
    const std::string file =
        absl::StrCat(store::kCheckpointPrefix, first.attempt_id(), "-", GenerateRandomHex(8));
    const std::filesystem::path path = context_.artifact_directory() / file;
    ASSIGN_OR_RETURN(
        const int64_t size,
        ReceiveFile(reader, first, path, [&] { return RenewLease(first); }, kMaxCheckpointBytes));
    absl::Status stored = WithLease(first, [&](Sql& sql, const store::Attempt& attempt) {
      store::PutCheckpoint(sql, attempt.trial, file, size, first.sha256());
      store::ResetFailureCount(sql, attempt.trial);
      return absl::OkStatus();
    });
    if (stored.ok()) context_.scheduler.worker_registry().ClearCrashHistory(first.worker());
    // After these errors, the row was certainly not committed.
    if (absl::IsAborted(stored) || absl::IsResourceExhausted(stored)) std::filesystem::remove(path);
    return stored;
  }

  const ServiceContext& context_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkerService(const ServiceContext& context) {
  return std::make_unique<WorkerService>(context);
}

}  // namespace discern
