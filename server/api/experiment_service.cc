#include <unistd.h>

#include <utility>

#include "common/data/uploads.h"
#include "common/kinds/kind.h"
#include "discern/v1/experiment_service.grpc.pb.h"
#include "server/api/experiment_filter.h"
#include "server/api/handler.h"
#include "server/api/services.h"
#include "server/api/transfer.h"
#include "server/api/watch_stream.h"
#include "server/scheduler/waiting.h"
#include "server/store/artifacts.h"
#include "server/store/events.h"
#include "server/store/experiments.h"
#include "server/store/inputs.h"
#include "server/store/queue.h"

namespace discern {
namespace {

// Experiments and trials are large items; events and workers are small ones.
constexpr int kLargeItemsPerPage = 100;
constexpr int kSmallItemsPerPage = 1000;
constexpr int kMaxSampledTrials = 32;

auto GetListFunction(v1::ListEventsRequest::Type type) {
  if (type == v1::ListEventsRequest::TYPE_METRIC) return store::ListMetrics;
  return type == v1::ListEventsRequest::TYPE_LOG ? store::ListLog : store::ListEvents;
}

// Returns false if the file cannot be read.
bool HasChecksum(const std::filesystem::path& path, const std::string& sha256) {
  Sha256 hash;
  const absl::Status status = ReadChunks(path, [&](std::string_view chunk) {
    hash.Update(chunk);
    return absl::OkStatus();
  });
  return status.ok() && hash.Finish() == sha256;
}

class ExperimentService
    : public v1::ExperimentService::WithCallbackMethod_WatchExperiment<v1::ExperimentService::Service> {
 public:
  explicit ExperimentService(const ServiceContext& context) : context_(context) {}

  grpc::Status CreateExperiment(grpc::ServerContext* /*context*/, const v1::CreateExperimentRequest* request,
                                v1::Experiment* response) override {
    return RunHandler([&] {
      const absl::StatusOr<int64_t> id = context_.scheduler.Submit(*request);
      ReleaseUploads(request->experiment().spec());
      return id.ok() ? ReadExperiment(*id, *response) : id.status();
    });
  }

  grpc::Status GetExperiment(grpc::ServerContext* /*context*/, const v1::GetExperimentRequest* request,
                             v1::Experiment* response) override {
    return RunHandler([&] {
      ASSIGN_OR_RETURN(const int64_t id, ParseExperimentName(request->name()));
      return ReadExperiment(id, *response);
    });
  }

  grpc::Status CancelExperiment(grpc::ServerContext* /*context*/, const v1::CancelExperimentRequest* request,
                                v1::Experiment* response) override {
    return UpdateAndReadExperiment(request->name(), &Lifecycle::Cancel, *response);
  }

  grpc::Status RetryExperiment(grpc::ServerContext* /*context*/, const v1::RetryExperimentRequest* request,
                               v1::Experiment* response) override {
    return UpdateAndReadExperiment(request->name(), &Lifecycle::Retry, *response);
  }

  grpc::Status DeleteExperiment(grpc::ServerContext* /*context*/, const v1::DeleteExperimentRequest* request,
                                google::protobuf::Empty* /*response*/) override {
    return RunHandler([&] {
      RETURN_IF_ERROR(store::RetryWithReservedSpace(context_.state_directory,
                                                    [&] { return context_.scheduler.Delete(*request); }));
      // `Server::Tick` collects any garbage that remains after 5 seconds.
      store::CollectGarbage(context_.database, context_.state_directory, /*seconds=*/5).IgnoreError();
      return absl::OkStatus();
    });
  }

  grpc::Status DrainWorker(grpc::ServerContext* /*context*/, const v1::DrainWorkerRequest* request,
                           google::protobuf::Empty* /*response*/) override {
    return RunHandler([&] { return context_.scheduler.Drain(request->name()); });
  }

  grpc::Status ListExperiments(grpc::ServerContext* /*context*/, const v1::ListExperimentsRequest* request,
                               v1::ListExperimentsResponse* response) override {
    return ToGrpc(context_.database.Read([&](Sql& sql) {
      const auto list = [&](int64_t last, int limit) {
        return store::ListExperiments(sql, last == 0 ? INT64_MAX : last, limit,
                                      [&](v1::Experiment& experiment) {
                                        if (experiment.has_result())
                                          StripPlotData(*experiment.mutable_result());
                                        return MatchesFilters(*request, experiment);
                                      });
      };
      return FillPage(*request, kLargeItemsPerPage, *response, *response->mutable_experiments(), list,
                      &v1::Experiment::id);
    }));
  }

  grpc::ServerWriteReactor<v1::WatchExperimentResponse>* WatchExperiment(
      grpc::CallbackServerContext* /*context*/, const v1::WatchExperimentRequest* request) override {
    return StartWatchStream(*request, context_.database, context_.scheduler.watchers());
  }

  grpc::Status GetTrial(grpc::ServerContext* /*context*/, const v1::GetTrialRequest* request,
                        v1::Trial* response) override {
    return ToGrpc(context_.database.Read([&](Sql& sql) {
      ASSIGN_OR_RETURN(const TrialKey key, ParseTrialName(request->name()));
      ASSIGN_OR_RETURN(*response, store::GetTrial(sql, key));
      SetWaitReason(context_.scheduler.worker_registry().List(), store::GetTrialRequirements(sql, key),
                    *response);
      return absl::OkStatus();
    }));
  }

  grpc::Status SampleMetrics(grpc::ServerContext* /*context*/, const v1::SampleMetricsRequest* request,
                             v1::SampleMetricsResponse* response) override {
    return ReadInExperiment(request->parent(), [&](Sql& sql, int64_t id) {
      if (request->trials_size() > kMaxSampledTrials)
        return absl::InvalidArgumentError(
            absl::StrCat("a call may name ", kMaxSampledTrials, " trials at most"));
      for (v1::Event& event : store::SampleMetrics(sql, id, request->trials()))
        *response->add_events() = std::move(event);
      return absl::OkStatus();
    });
  }

  grpc::Status ListTrials(grpc::ServerContext* /*context*/, const v1::ListTrialsRequest* request,
                          v1::ListTrialsResponse* response) override {
    return ReadInExperiment(request->parent(), [&](Sql& sql, int64_t id) {
      const auto list = [&](int64_t last, int limit) { return ReadTrials(sql, id, last, limit); };
      return FillPage(*request, kLargeItemsPerPage, *response, *response->mutable_trials(), list,
                      &v1::Trial::number);
    });
  }

  grpc::Status ListEvents(grpc::ServerContext* /*context*/, const v1::ListEventsRequest* request,
                          v1::ListEventsResponse* response) override {
    return ReadInExperiment(request->parent(), [&](Sql& sql, int64_t id) {
      const auto list = [&](int64_t last, int limit) {
        return GetListFunction(request->type())(sql, id, last, limit);
      };
      return FillPage(*request, kSmallItemsPerPage, *response, *response->mutable_events(), list,
                      &v1::Event::sequence);
    });
  }

  grpc::Status ListWorkers(grpc::ServerContext* /*context*/, const v1::ListWorkersRequest* request,
                           v1::ListWorkersResponse* response) override {
    // WorkerRegistry::Entry::order by worker name, which is the key of a page token.
    std::map<std::string, int64_t> orders;
    const auto list = [&](int64_t last, int /*limit*/) {
      std::vector<v1::Worker> workers;
      for (WorkerRegistry::Entry& entry : context_.scheduler.worker_registry().List()) {
        orders[entry.worker.name()] = entry.order;
        if (entry.order > last) workers.push_back(std::move(entry.worker));
      }
      return workers;
    };
    return ToGrpc(FillPage(*request, kSmallItemsPerPage, *response, *response->mutable_workers(), list,
                           [&](const v1::Worker& worker) { return orders[worker.name()]; }));
  }

  grpc::Status DownloadArtifact(grpc::ServerContext* /*context*/, const v1::DownloadArtifactRequest* request,
                                grpc::ServerWriter<v1::DownloadArtifactResponse>* writer) override {
    return RunHandler([&] {
      ASSIGN_OR_RETURN(const ArtifactKey key, ParseArtifactName(request->name()));
      std::filesystem::path path;
      RETURN_IF_ERROR(context_.database.Read([&](Sql& sql) {
        for (const store::StoredArtifact& stored : store::ListArtifacts(sql, key.trial)) {
          if (stored.artifact.name() == request->name())
            path = store::GetArtifactPath(context_.artifact_directory(), stored.attempt, key.file_name);
        }
        return path.empty() ? absl::NotFoundError("there is no artifact " + request->name())
                            : absl::OkStatus();
      }));
      return SendFile(path, *writer);
    });
  }

  grpc::Status UploadData(grpc::ServerContext* /*context*/, grpc::ServerReader<v1::UploadDataRequest>* reader,
                          v1::UploadDataResponse* /*response*/) override {
    return RunHandler([&] {
      v1::UploadDataRequest first;
      if (!reader->Read(&first) || !IsSha256(first.sha256()))
        return absl::InvalidArgumentError("an upload starts with a sha256 of 64 lower-case hex digits");
      const std::filesystem::path path =
          context_.artifact_directory() / store::GetDataFileName(first.sha256());
      std::optional<int64_t> size;
      RETURN_IF_ERROR(context_.database.Read([&](Sql& sql) {
        size = store::FindDataSize(sql, first.sha256());
        return absl::OkStatus();
      }));
      // The transfer is skipped if the server has an intact copy.
      if (!size || !HasChecksum(path, first.sha256())) {
        ASSIGN_OR_RETURN(size, ReceiveFile(*reader, first, path, absl::OkStatus, kMaxDataBytes));
      }
      return context_.database.Write([&](Sql& sql) {
        if (access(path.c_str(), F_OK) != 0)
          return absl::AbortedError("the same data was being deleted; upload it again");
        store::PutData(sql, first.sha256(), size.value_or(0), absl::Now());
        return absl::OkStatus();
      });
    });
  }

 private:
  // Ends the pending uploads that `spec` names. Errors are ignored: they do not affect the submit, and
  // `Server::Tick` expires the uploads later.
  void ReleaseUploads(const v1::Spec& spec) {
    if (spec.uploads().empty() && GetInputData(spec).empty()) return;
    const absl::Status released = context_.database.Write([&](Sql& sql) {
      store::ReleasePendingUploads(sql, spec);
      return absl::OkStatus();
    });
    if (released.ok())
      store::CollectGarbage(context_.database, context_.state_directory, /*seconds=*/0).IgnoreError();
  }

  // Returns store::ListTrials, with the wait reason of each queued trial.
  std::vector<v1::Trial> ReadTrials(Sql& sql, int64_t id, int64_t after, int limit) {
    std::vector<v1::Trial> trials = store::ListTrials(sql, id, after, limit);
    if (!std::ranges::contains(trials, v1::STATE_QUEUED, &v1::Trial::state)) return trials;
    const std::vector<WorkerRegistry::Entry> workers = context_.scheduler.worker_registry().List();
    for (v1::Trial& trial : trials)
      SetWaitReason(workers, store::GetTrialRequirements(sql, {id, trial.number()}), trial);
    return trials;
  }

  absl::Status ReadExperiment(int64_t id, v1::Experiment& experiment) {
    return context_.database.Read([&](Sql& sql) {
      ASSIGN_OR_RETURN(experiment, store::GetExperiment(sql, id));
      for (v1::Trial& trial : ReadTrials(sql, id, 0, kLargeItemsPerPage))
        *experiment.add_trials() = std::move(trial);
      return absl::OkStatus();
    });
  }

  // Applies `change` to the experiment `name`, and then reads it into `experiment`.
  grpc::Status UpdateAndReadExperiment(const std::string& name, absl::Status (Lifecycle::*change)(int64_t),
                                       v1::Experiment& experiment) {
    return RunHandler([&] {
      ASSIGN_OR_RETURN(const int64_t id, ParseExperimentName(name));
      RETURN_IF_ERROR(
          context_.scheduler.UpdateLifecycle([&](Lifecycle& lifecycle) { return (lifecycle.*change)(id); }));
      return ReadExperiment(id, experiment);
    });
  }

  // Calls `read` with the id of the experiment named `parent`. Returns NOT_FOUND if it does not exist.
  grpc::Status ReadInExperiment(const std::string& parent,
                                absl::FunctionRef<absl::Status(Sql&, int64_t)> read) {
    return ToGrpc(context_.database.Read([&](Sql& sql) {
      ASSIGN_OR_RETURN(const int64_t id, ParseExperimentName(parent));
      RETURN_IF_ERROR(store::GetExperimentState(sql, id).status());
      return read(sql, id);
    }));
  }

  const ServiceContext& context_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeExperimentService(const ServiceContext& context) {
  return std::make_unique<ExperimentService>(context);
}

}  // namespace discern
