// A fixture with a scheduler on a real database. Tests make the workers' calls themselves.
#pragma once

#include <future>

#include "common/planning/requirements.h"
#include "server/scheduler/scheduler.h"
#include "server/store/events.h"
#include "server/store/experiments.h"
#include "tests/support.h"

namespace discern {

inline constexpr absl::Duration kLeasePeriod = absl::Milliseconds(20);

// Returns a CPU worker with 1 GiB and the full catalog, except for three ids: "large" has 8 GiB, "gpu" has a
// GPU, and "old" lacks the model lstm.
inline v1::Worker MakeWorker(const std::string& id) {
  v1::Worker worker;
  worker.set_name("workers/" + id);
  worker.set_memory_bytes(uint64_t{id == "large" ? 8U : 1U} << 30);
  worker.set_device(id == "gpu" ? "cuda:0" : "cpu");
  for (const std::string& name : ListCapabilities()) {
    if (id != "old" || name != "lstm") worker.add_catalog(name);
  }
  return worker;
}

inline v1::Report MakeLogReport(const std::string& text) {
  v1::Report report;
  report.set_log(text);
  return report;
}

inline v1::Report MakeResultReport(const v1::Lease& lease, double p_value = 0.5) {
  v1::Report report;
  *report.mutable_result()->mutable_spec() = lease.spec();
  report.mutable_result()->mutable_overlap()->set_unseen_p_value(p_value);
  return report;
}

inline v1::Report MakeCrashReport() {
  v1::Report report;
  report.set_crash("segmentation fault");
  return report;
}

// Returns a report of `first` as the first step, and a metric point for each step in (first, last].
inline std::vector<v1::Report> MakeStepReports(uint64_t first, uint64_t last) {
  std::vector<v1::Report> reports(1);
  reports[0].set_first_step(first);
  while (first < last) reports.emplace_back().mutable_metric()->set_step(++first);
  return reports;
}

// Leases expire only when a test calls AdvanceClock.
class SchedulerTest : public testing::Test {
 protected:
  SchedulerTest() { Restart(); }

  void Restart() {
    scheduler_.reset();
    database_.reset();
    database_ = Database::Open(directory_.path() / "test.db").value();
    scheduler_ = Scheduler::Create(*database_, {.lease = kLeasePeriod}).value();
  }

  int64_t Submit(const std::string& more_yaml = "", int priority = 0, const std::string& request_id = "") {
    v1::CreateExperimentRequest request;
    *request.mutable_experiment()->mutable_spec() =
        ParseSpecOrDie("differential: {cipher: speck32/64}\n" + more_yaml);
    request.mutable_experiment()->set_priority(priority);
    request.set_request_id(request_id);
    return scheduler_->Submit(request).value();
  }

  // Returns an empty lease if there is no trial for `worker`.
  v1::Lease Lease(const std::string& worker = "a") { return RequestLease(worker).lease(); }

  v1::LeaseTrialResponse RequestLease(const std::string& id) {
    const v1::Worker worker = MakeWorker(id);
    const auto promise = std::make_shared<std::promise<v1::LeaseTrialResponse>>();
    std::future<v1::LeaseTrialResponse> future = promise->get_future();
    scheduler_->Lease({&worker, [] { return false; },
                       [promise](const auto& answer) { promise->set_value(answer.value()); }});
    return future.get();
  }

  absl::Status ApplyTransition(absl::Status (Lifecycle::*change)(int64_t), int64_t id) {
    return scheduler_->UpdateLifecycle([&](Lifecycle& lifecycle) { return (lifecycle.*change)(id); });
  }

  absl::Status Report(const v1::Lease& lease, const std::vector<v1::Report>& reports, int64_t offset = 0,
                      const std::string& worker = "a") {
    v1::ReportAttemptRequest request;
    *request.mutable_worker() = MakeWorker(worker);
    request.set_attempt_id(lease.attempt_id());
    request.set_offset(offset);
    request.mutable_reports()->Assign(reports.begin(), reports.end());
    return scheduler_->Report(request);
  }

  void AdvanceClock(absl::Duration time) { ASSERT_OK(scheduler_->Tick(time)); }

  v1::Experiment GetExperiment(int64_t id) {
    v1::Experiment experiment;
    EXPECT_OK(database_->Read([&](Sql& sql) {
      experiment = store::GetExperiment(sql, id).value();
      for (const v1::Trial& trial : store::ListTrials(sql, id, 0, 100)) *experiment.add_trials() = trial;
      return absl::OkStatus();
    }));
    return experiment;
  }

  std::vector<std::string> GetLogLines(int64_t id) {
    std::vector<std::string> lines;
    EXPECT_OK(database_->Read([&](Sql& sql) {
      for (const v1::Event& event : store::ListLog(sql, id, 0, 1000)) lines.push_back(event.log());
      return absl::OkStatus();
    }));
    return lines;
  }

  TemporaryDirectory directory_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace discern
