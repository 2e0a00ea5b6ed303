// Loads a real server through gRPC with simulated workers, each on a connection of its own, and prints JSON.
// Usage: service_bench STATE_DIRECTORY_OF_A_NEW_SERVER [FRACTION_OF_FULL_LOAD]

#include <condition_variable>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/log/check.h"
#include "common/base/mutex.h"
#include "common/base/stopwatch.h"
#include "common/planning/requirements.h"
#include "common/schema/yaml_reader.h"
#include "discern/v1/experiment_service.grpc.pb.h"
#include "worker/agent/coordinator_client.h"

namespace discern {
namespace {

constexpr int kWorkers = 500;
constexpr int kTrialsPerSweep = 100;
constexpr int kPointsPerCall = 100;

double ComputeQuantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(std::ceil(fraction * static_cast<double>(values.size()))) - 1];
}

// Returns a result with about the serialized size of a real one.
v1::Report MakeResultReport(const v1::Lease& lease) {
  v1::Report report;
  v1::Result& result = *report.mutable_result();
  *result.mutable_spec() = lease.spec();
  for (google::protobuf::Message* part : std::initializer_list<google::protobuf::Message*>{
           result.mutable_test(), result.mutable_overlap(), result.mutable_validation(),
           result.mutable_speed()}) {
    for (int i = 0; i < part->GetDescriptor()->field_count(); ++i) {
      const auto* field = part->GetDescriptor()->field(i);
      if (field->is_repeated()) continue;
      if (field->cpp_type() == field->CPPTYPE_DOUBLE) part->GetReflection()->SetDouble(part, field, 0.5);
      if (field->cpp_type() == field->CPPTYPE_UINT64)
        part->GetReflection()->SetUInt64(part, field, 1'000'000);
    }
  }
  result.mutable_provenance()->set_code_version(std::string(150, 'v'));
  return report;
}

class LoadGenerator {
 public:
  explicit LoadGenerator(const std::filesystem::path& state)
      : client_(Channel::Create(state / kClientAccessFile).value()), stub_(client_.transport()) {
    for (int i = 0; i < kWorkers; ++i) {
      workers_.emplace_back([this, state, i](const std::stop_token& stop) {
        RunWorker(Channel::Create(state / kWorkerAccessFile).value(), i, stop);
      });
    }
    while (Call(&Stub::ListWorkers, v1::ListWorkersRequest()).workers_size() < kWorkers)
      absl::SleepFor(absl::Milliseconds(100));
  }

  ~LoadGenerator() {
    for (std::jthread& worker : workers_) worker.request_stop();
  }

  // Submits the experiments, and returns the seconds from the first submit to the last result.
  double RunExperiments(int experiments, int trials_each, int points_each) {
    points_each_ = points_each;
    const Stopwatch clock;
    v1::CreateExperimentRequest request;
    FieldLines lines;
    CHECK_OK(ReadSpec(absl::StrCat("differential: {cipher: speck32/64}\nsweep: {repeats: ", trials_each, "}"),
                      *request.mutable_experiment()->mutable_spec(), lines));
    for (int i = 0; i < experiments; ++i) Call(&Stub::CreateExperiment, request);
    MutexLock lock(mutex_);
    while (result_count_ != experiments * trials_each) changed_.wait(lock);
    result_count_ = 0;
    return clock.GetElapsedSeconds();
  }

  double MeasureLeaseLatency() {
    const double start = clock_.GetElapsedSeconds();
    RunExperiments(1, 1, 0);
    return last_lease_ - start;
  }

  void ListExperiments() { Call(&Stub::ListExperiments, v1::ListExperimentsRequest()); }

  void GetExperiment(int id) {
    v1::GetExperimentRequest request;
    request.set_name(absl::StrCat("experiments/", id));
    Call(&Stub::GetExperiment, request);
  }

 private:
  using Stub = v1::ExperimentService::Stub;

  template <class Request, class Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request) {
    CallContext context(client_, absl::Minutes(1));
    Response response;
    CHECK_OK(FromGrpcStatus((stub_.*method)(&context, request, &response)));
    return response;
  }

  void RunWorker(const Channel& channel, int number, const std::stop_token& stop) {
    v1::Worker worker;
    worker.set_name(absl::StrCat("workers/", number));
    for (const std::string& name : ListCapabilities()) worker.add_catalog(name);
    v1::Report point;
    for (const char* name : {"loss", "learning_rate", "samples_per_second"})
      (*point.mutable_metric()->mutable_values())[name] = 0.5;
    for (absl::StatusOr<v1::LeaseTrialResponse> response;
         (response = CoordinatorClient(channel, worker, stop).WaitForLease()).ok();) {
      last_lease_ = clock_.GetElapsedSeconds();
      CoordinatorClient coordinator(channel, worker, stop, response->lease().attempt_id());
      for (int step = 1; step <= points_each_; ++step) {
        point.mutable_metric()->set_step(step);
        CHECK_OK(coordinator.AddReport(point));
        if (step % kPointsPerCall == 0) CHECK_OK(coordinator.FlushReports());
      }
      CHECK_OK(coordinator.AddReport(MakeResultReport(response->lease())));
      CHECK_OK(coordinator.FlushReports());
      const MutexLock lock(mutex_);
      ++result_count_;
      changed_.notify_one();
    }
  }

  const Channel client_;
  Stub stub_;
  const Stopwatch clock_;
  std::atomic<double> last_lease_ = 0;
  std::atomic<int> points_each_ = 0;
  Mutex mutex_;
  std::condition_variable changed_;
  int result_count_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::jthread> workers_;
};

// Calls `measure_seconds` for each of `runs` run numbers, and returns the `quantile` of its values.
double MeasureQuantileMilliseconds(int runs, double quantile,
                                   const std::function<double(int)>& measure_seconds) {
  std::vector<double> times(runs);
  for (int i = 0; i < runs; ++i) times[i] = 1000 * measure_seconds(i);
  return ComputeQuantile(times, quantile);
}

}  // namespace
}  // namespace discern

int main(int argc, char** argv) {
  using discern::MeasureQuantileMilliseconds;
  using discern::Stopwatch;
  CHECK_GE(argc, 2);
  const double fraction = argc > 2 ? std::stod(argv[2]) : 1;
  const int sweeps = static_cast<int>(1000 * fraction);
  const int points = static_cast<int>(20'000 * fraction);
  discern::LoadGenerator load(argv[1]);
  nlohmann::json results = {{"trials", sweeps * discern::kTrialsPerSweep},
                            {"points", points * discern::kWorkers}};
  results["trials_per_second"] =
      sweeps * discern::kTrialsPerSweep / load.RunExperiments(sweeps, discern::kTrialsPerSweep, 0);
  results["points_per_second"] =
      points * discern::kWorkers / load.RunExperiments(discern::kWorkers, 1, points);
  constexpr int kLeases = 500;
  results["lease_p99_ms"] =
      MeasureQuantileMilliseconds(kLeases, 0.99, [&](int /*run*/) { return load.MeasureLeaseLatency(); });
  results["list_p99_ms"] = MeasureQuantileMilliseconds(100, 0.99, [&](int /*run*/) {
    const Stopwatch clock;
    load.ListExperiments();
    return clock.GetElapsedSeconds();
  });
  results["get_p99_ms"] = MeasureQuantileMilliseconds(100, 0.99, [&](int run) {
    const Stopwatch clock;
    load.GetExperiment(1 + run * sweeps / 100);
    return clock.GetElapsedSeconds();
  });
  // Creates an experiment with a million metric points. It has 50 trials, because each attempt's report rate
  // is limited.
  load.RunExperiments(1, 50, 20'000);
  results["long_experiment"] = sweeps + discern::kWorkers + kLeases + 1;
  std::cout << results << "\n";
}
