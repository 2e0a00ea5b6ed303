#include "server/scheduler/scheduler.h"

#include <rapidcheck.h>

#include <future>
#include <thread>

#include "common/planning/grid.h"
#include "common/planning/requirements.h"
#include "server/scheduler/waiting.h"
#include "server/store/artifacts.h"
#include "server/store/events.h"
#include "server/store/experiments.h"
#include "tests/server/fixture.h"

namespace discern {
namespace {

TEST_F(SchedulerTest, LeasesByPriorityAndThenRoundRobin) {
  Submit("sweep: {repeats: 2}");
  Submit("", -1);
  Submit("", 5);
  Submit();
  std::vector<std::string> order(6);
  std::ranges::generate(order, [&] { return Lease().trial(); });
  EXPECT_THAT(order, ElementsAre("experiments/3/trials/1", "experiments/1/trials/1", "experiments/4/trials/1",
                                 "experiments/1/trials/2", "experiments/2/trials/1", ""));
}

TEST_F(SchedulerTest, LargeSweepDoesNotStarveSmallExperiment) {
  Submit("sweep: {repeats: 100, grid: {model: [mlp, cnn, lstm]}}");
  Submit("sweep: {search: {space: {training.l2: {min: 0, max: 1}}}}");
  for (int i = 0; i < 20; ++i) Lease();
  Restart();
  Submit("sweep: {repeats: 3}");
  std::string order;
  // Appends the experiment's id from each "experiments/{id}/trials/{number}".
  for (int i = 0; i < 11; ++i) order += Lease().trial()[12];
  EXPECT_EQ(order, "13213213212");
}

TEST_F(SchedulerTest, RepeatStatisticsMatchSciPy) {
  const int64_t id = Submit("sweep: {repeats: 3, grid: {differential.rounds: [5, 6, 7]}}");
  for (const double accuracy : {0.91, 0.93, 0.98, 0.7, 0.0, 0.0, 0.5, 0.5, 0.5}) {
    const v1::Lease lease = Lease();
    v1::Report report = MakeResultReport(lease);
    v1::TestMetrics& test = *report.mutable_result()->mutable_test();
    test.set_accuracy(accuracy);
    test.set_accuracy_low(accuracy - 0.01);
    test.set_accuracy_high(accuracy + 0.01);
    if (accuracy == 0) report.set_failure("it diverged");
    ASSERT_OK(Report(lease, {report}));
  }
  const v1::Result result = GetExperiment(id).result();
  ASSERT_EQ(result.repeats_size(), 3);
  EXPECT_EQ(DescribeParameters(result.repeats(0).parameters()), "differential.rounds=5");
  // The expected values are from numpy.std(ddof=1) and scipy.stats.t.interval, whose upper end exceeds 1 and
  // is clamped.
  EXPECT_NEAR(result.repeats(0).mean(), 0.94, 1e-12);
  EXPECT_NEAR(result.repeats(0).deviation(), 0.0360555128, 1e-9);
  EXPECT_NEAR(result.repeats(0).low(), 0.8504331, 1e-6);
  EXPECT_EQ(result.repeats(0).high(), 1);
  EXPECT_THAT(result.repeats(1).trials(), ElementsAre(4));
  EXPECT_FALSE(result.repeats(1).has_low());
  EXPECT_NEAR(result.repeats(2).low(), 0.5 - 0.01 / std::sqrt(3), 1e-12);
}

TEST_F(SchedulerTest, DownsamplingKeepsValidationPointsAndLastPoint) {
  const int64_t id = Submit("sweep: {repeats: 2}");
  std::vector<v1::Report> reports = MakeStepReports(0, 5001);
  for (const int step : {777, 2999})
    (*reports[step].mutable_metric()->mutable_values())["validation_loss"] = 1;
  ASSERT_OK(Report(Lease(), reports));
  ASSERT_OK(Report(Lease(), MakeStepReports(0, 10)));
  std::vector<uint64_t> steps;
  ASSERT_OK(database_->Read([&](Sql& sql) {
    for (const v1::Event& event : store::SampleMetrics(sql, id, std::array{1U}))
      steps.push_back(event.metric().step());
    return absl::OkStatus();
  }));
  EXPECT_THAT(steps, testing::IsSupersetOf({1, 33, 777, 2999, 5001}));
  EXPECT_TRUE(std::ranges::is_sorted(steps));
  // Every 32nd of the 4,999 points without a validation, the 2 with one, and the last point.
  EXPECT_EQ(steps.size(), 157 + 2 + 1);
}

TEST_F(SchedulerTest, RepeatedRequestIdQueuesNoNewTrial) {
  const int64_t id = Submit("", 0, "once");
  Restart();
  EXPECT_EQ(Submit("", 0, "once"), id);
  EXPECT_NE(Lease().trial(), "");
  EXPECT_EQ(Lease().trial(), "");
}

TEST_F(SchedulerTest, RecordsGeneratedSeedAndPreservesMaxSeed) {
  const v1::Experiment experiment_with_random_seed = GetExperiment(Submit());
  EXPECT_TRUE(experiment_with_random_seed.spec().has_seed());
  EXPECT_FALSE(experiment_with_random_seed.spec().has_training());
  EXPECT_EQ(experiment_with_random_seed.trials(0).spec().seed(), experiment_with_random_seed.spec().seed());
  EXPECT_NE(GetExperiment(Submit()).spec().seed(), experiment_with_random_seed.spec().seed());
  EXPECT_EQ(GetExperiment(Submit("seed: 18446744073709551615")).spec().seed(), UINT64_MAX);
}

TEST_F(SchedulerTest, ReplayedReportsAreStoredOnce) {
  EXPECT_TRUE(rc::check([&] {
    const int64_t id = Submit();
    const v1::Lease lease = Lease();
    std::vector<std::string> expected = GetLogLines(id);
    int stored = 0;
    for (int call = 0; call < 5; ++call) {
      const int offset = *rc::gen::resize(100, rc::gen::inRange(0, stored + 1));
      std::vector<v1::Report> reports(*rc::gen::resize(100, rc::gen::inRange(0, 6)));
      for (int i = 0; i < std::ssize(reports); ++i) reports[i] = MakeLogReport(absl::StrCat(offset + i));
      RC_ASSERT(Report(lease, reports, offset).ok());
      for (; stored < offset + std::ssize(reports); ++stored) expected.push_back(absl::StrCat(stored));
    }
    RC_ASSERT(absl::IsInvalidArgument(Report(lease, {MakeLogReport("after a gap")}, stored + 1)));
    RC_ASSERT(GetLogLines(id) == expected);
  }));
}

TEST_F(SchedulerTest, LeaseExpiresOnlyWithoutHeartbeats) {
  const int64_t id = Submit();
  const v1::Lease first = Lease();
  for (int heartbeat = 0; heartbeat < 3; ++heartbeat) {
    AdvanceClock(kLeasePeriod * 0.9);
    ASSERT_OK(Report(first, {}));
  }
  EXPECT_EQ(scheduler_->worker_registry().List().at(0).worker.trial(), first.trial());
  AdvanceClock(kLeasePeriod * 1.1);
  EXPECT_TRUE(scheduler_->worker_registry().List().empty());

  const v1::Lease second = Lease("b");
  EXPECT_THAT(Report(first, {MakeResultReport(first)}), StatusIs(absl::StatusCode::kAborted));
  EXPECT_THAT(Report(second, {MakeResultReport(second)}, 0, "a"), StatusIs(absl::StatusCode::kAborted));
  EXPECT_OK(Report(second, {MakeResultReport(second)}, 0, "b"));
  EXPECT_EQ(GetExperiment(id).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(GetExperiment(id).trials(0).attempts(), 2);
}

TEST_F(SchedulerTest, RestartGivesOpenAttemptsAFullLeasePeriod) {
  Submit("sweep: {repeats: 2}");
  const v1::Lease renewed = Lease();
  const v1::Lease expired = Lease();
  AdvanceClock(kLeasePeriod * 0.9);
  Restart();
  AdvanceClock(kLeasePeriod * 0.9);
  EXPECT_OK(Report(renewed, {}));
  AdvanceClock(kLeasePeriod * 0.9);
  EXPECT_EQ(Lease().trial(), expired.trial());
  EXPECT_OK(Report(renewed, {}));
}

TEST_F(SchedulerTest, LostAttemptsCountAsFailuresButReleasesDoNot) {
  const int64_t id = Submit();
  v1::Report release;
  release.mutable_release();
  for (int i = 0; i < 2 * kMaxConsecutiveFailures; ++i) ASSERT_OK(Report(Lease(), {release}));
  for (int i = 0; i < kMaxConsecutiveFailures; ++i) {
    ASSERT_NE(Lease().trial(), "");
    AdvanceClock(2 * kLeasePeriod);
  }
  EXPECT_EQ(GetExperiment(id).state(), v1::STATE_FAILED);
  EXPECT_THAT(
      GetExperiment(id).error(),
      HasSubstr("5 consecutive attempts failed without a new checkpoint; last error: its worker was lost"));
}

TEST_F(SchedulerTest, CancellingStopsUnfinishedTrialsAndKeepsResults) {
  const int64_t id = Submit("sweep: {repeats: 3}");
  const v1::Lease done = Lease();
  ASSERT_OK(Report(done, {MakeResultReport(done)}));
  const v1::Lease running = Lease();
  ASSERT_OK(ApplyTransition(&Lifecycle::Cancel, id));
  EXPECT_THAT(Report(running, {}), StatusIs(absl::StatusCode::kAborted));
  AdvanceClock(2 * kLeasePeriod);
  EXPECT_EQ(Lease().trial(), "");
  EXPECT_EQ(GetExperiment(id).state(), v1::STATE_CANCELLED);
  EXPECT_EQ(GetExperiment(id).trials(0).state(), v1::STATE_SUCCEEDED);
  EXPECT_OK(ApplyTransition(&Lifecycle::Cancel, id));
  EXPECT_THAT(ApplyTransition(&Lifecycle::Cancel, 99), StatusIs(absl::StatusCode::kNotFound));
}

TEST_F(SchedulerTest, TrialsAreCorrectedTogetherAndFailureKeepsOtherResults) {
  const int64_t id = Submit("sweep: {repeats: 4}");
  for (const double p_value : {1e-9, 3e-4, 6e-4}) {
    const v1::Lease lease = Lease();
    ASSERT_OK(Report(lease, {MakeResultReport(lease, p_value)}));
  }
  // Bonferroni's 4 x 3e-4 is above alpha. Holm's 3 x 3e-4 is below it, and 2 x 6e-4 is not.
  EXPECT_EQ(GetExperiment(id).trials(1).result().verdict(), v1::VERDICT_NOT_DISTINGUISHED);
  v1::Report failure;
  failure.set_failure("bad \x1b[31m");
  ASSERT_OK(Report(Lease(), {failure}));

  const v1::Experiment experiment = GetExperiment(id);
  EXPECT_EQ(experiment.state(), v1::STATE_FAILED);
  EXPECT_EQ(experiment.error(), R"(1 trial failed. Trial 4: bad \x1b[31m)");
  EXPECT_EQ(experiment.trials(1).result().verdict(), v1::VERDICT_DISTINGUISHED);
  EXPECT_EQ(experiment.trials(2).result().verdict(), v1::VERDICT_NOT_DISTINGUISHED);
  EXPECT_THAT(experiment.result().summary(),
              HasSubstr("2 DISTINGUISHED, 1 NOT_DISTINGUISHED, 1 without a result"));
}

TEST_F(SchedulerTest, RejectedCallStoresNoneOfItsReports) {
  const int64_t id = Submit();
  v1::Report without_spec;
  without_spec.mutable_result();
  EXPECT_THAT(Report(Lease(), {MakeLogReport("lost"), without_spec}),
              StatusIs(absl::StatusCode::kInvalidArgument));
  EXPECT_THAT(GetLogLines(id), Not(testing::Contains("lost")));
}

TEST_F(SchedulerTest, LeasesFirstRunnableTrialAndReportsWaitReasons) {
  const auto get_wait_reason = [&](int64_t id) {
    v1::Trial trial = GetExperiment(id).trials(0);
    SetWaitReason(scheduler_->worker_registry().List(), GetRequirements(trial.spec()), trial);
    return std::pair(trial.wait_reason(), trial.waiting());
  };
  const int64_t on_gpu = Submit("device: gpu", 5);
  const int64_t lstm = Submit("model: lstm");
  const int64_t on_cpu = Submit("device: cpu");
  const int64_t urgent = Submit("model: mlp", 1);
  EXPECT_THAT(get_wait_reason(on_gpu),
              testing::Pair(v1::Trial::WAIT_REASON_NO_WORKER, "no worker is connected"));
  EXPECT_EQ(Lease("old").trial(), FormatTrialName({urgent, 1}));
  EXPECT_THAT(get_wait_reason(on_gpu),
              testing::Pair(v1::Trial::WAIT_REASON_NO_CAPABLE_WORKER, "no connected worker has a GPU"));
  EXPECT_THAT(get_wait_reason(lstm), testing::Pair(v1::Trial::WAIT_REASON_NO_CAPABLE_WORKER,
                                                   "no connected worker has lstm in its catalog"));
  EXPECT_THAT(get_wait_reason(on_cpu),
              testing::Pair(v1::Trial::WAIT_REASON_WORKERS_BUSY, "the 1 worker that can run it is busy"));
  EXPECT_EQ(Lease("gpu").trial(), FormatTrialName({on_gpu, 1}));
  EXPECT_EQ(Lease("gpu").trial(), FormatTrialName({lstm, 1}));
  EXPECT_EQ(Lease("gpu").trial(), "");
  EXPECT_THAT(get_wait_reason(lstm), testing::Pair(v1::Trial::WAIT_REASON_UNSPECIFIED, ""));

  // Only "gpu", which is now idle, can run this trial.
  const int64_t next_on_gpu = Submit("device: gpu");
  EXPECT_EQ(get_wait_reason(next_on_gpu).first, v1::Trial::WAIT_REASON_LEASE_PENDING);
  ASSERT_OK(scheduler_->Drain("workers/gpu"));
  EXPECT_EQ(get_wait_reason(next_on_gpu).first, v1::Trial::WAIT_REASON_NO_ACTIVE_WORKER);
}

TEST_F(SchedulerTest, RepeatedCrashesFailTrialAndRetryResetsFailureCount) {
  const int64_t id = Submit("sweep: {repeats: 2}");
  for (int i = 0; i < kMaxConsecutiveFailures; ++i) ASSERT_OK(Report(Lease(), {MakeCrashReport()}));
  const v1::Lease other = Lease();
  ASSERT_OK(Report(other, {MakeResultReport(other)}));
  EXPECT_THAT(
      GetExperiment(id).error(),
      HasSubstr(
          "Trial 1: 5 consecutive attempts failed without a new checkpoint; last error: segmentation fault"));

  ASSERT_OK(ApplyTransition(&Lifecycle::Retry, id));
  EXPECT_EQ(GetExperiment(id).state(), v1::STATE_QUEUED);
  EXPECT_FALSE(GetExperiment(id).has_result());
  ASSERT_OK(Report(Lease(), {MakeCrashReport()}));
  const v1::Lease retried = Lease();
  ASSERT_OK(Report(retried, {MakeResultReport(retried)}));
  ASSERT_OK(ApplyTransition(&Lifecycle::Retry, id));
  const v1::Experiment done = GetExperiment(id);
  EXPECT_EQ(done.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(done.error() + done.trials(0).error(), "");
  EXPECT_EQ(done.trials(1).attempts(), 1);
}

TEST_F(SchedulerTest, CrashingWorkerIsPausedAndItsTrialsSucceedElsewhere) {
  const int64_t id = Submit("sweep: {repeats: 6}");
  const v1::Lease busy = Lease("healthy");
  int crashes = 0;
  for (v1::Lease lease; !(lease = Lease(absl::StrCat("broken-", crashes))).trial().empty(); ++crashes)
    ASSERT_OK(Report(lease, {MakeCrashReport()}, 0, absl::StrCat("broken-", crashes)));
  EXPECT_EQ(crashes, 5);
  EXPECT_EQ(scheduler_->worker_registry().GetStanding("workers/broken-0"), v1::Worker::STANDING_PAUSED);

  for (v1::Lease lease = busy; !lease.trial().empty(); lease = Lease("healthy"))
    ASSERT_OK(Report(lease, {MakeResultReport(lease)}, 0, "healthy"));
  EXPECT_EQ(GetExperiment(id).state(), v1::STATE_SUCCEEDED);
  Submit();
  AdvanceClock(kPauseLeasePeriods * kLeasePeriod);
  EXPECT_NE(Lease("broken-0").trial(), "");
}

TEST_F(SchedulerTest, TooLargeTrialMovesToLargerWorkerAndFailsOnLargest) {
  v1::Report too_large;
  too_large.set_too_large("out of memory");
  ASSERT_EQ(Lease("large").trial(), "");
  const int64_t id = Submit();
  ASSERT_OK(Report(Lease("a"), {too_large}));
  EXPECT_EQ(Lease("b").trial(), "");
  ASSERT_OK(Report(Lease("large"), {too_large}, 0, "large"));
  EXPECT_EQ(GetExperiment(id).error(), "out of memory");
  ASSERT_OK(ApplyTransition(&Lifecycle::Retry, id));
  EXPECT_NE(Lease("b").trial(), "");
}

TEST_F(SchedulerTest, DrainAppliesToAllSlotsAndPersistsAcrossRestart) {
  Submit("sweep: {repeats: 2}");
  const v1::Lease lease = Lease("a-1");
  EXPECT_THAT(scheduler_->Drain("workers/b-1"), StatusIs(absl::StatusCode::kNotFound));
  ASSERT_OK(scheduler_->Drain("workers/a-1"));
  Restart();
  EXPECT_OK(Report(lease, {MakeResultReport(lease)}, 0, "a-1"));
  EXPECT_TRUE(RequestLease("a-2").drained());
  EXPECT_NE(Lease("b-1").trial(), "");
}

TEST_F(SchedulerTest, OverlappingAttemptsListEachStepOnce) {
  EXPECT_TRUE(rc::check([&] {
    const int64_t id = Submit();
    v1::Report release;
    release.mutable_release();
    uint64_t last_step = 0;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const uint64_t first = *rc::gen::resize(100, rc::gen::inRange<uint64_t>(0, last_step + 1));
      last_step = first + *rc::gen::resize(100, rc::gen::inRange(0, 9));
      std::vector<v1::Report> reports = MakeStepReports(first, last_step);
      reports.push_back(release);
      RC_ASSERT(Report(Lease(), reports).ok());
    }
    RC_ASSERT(ApplyTransition(&Lifecycle::Cancel, id).ok());
    uint64_t step = 0;
    EXPECT_OK(database_->Read([&](Sql& sql) {
      for (auto page = store::ListMetrics(sql, id, 0, 3); !page.empty();
           page = store::ListMetrics(sql, id, page.back().sequence(), 3)) {
        for (const v1::Event& event : page) EXPECT_EQ(event.metric().step(), ++step);
      }
      return absl::OkStatus();
    }));
    RC_ASSERT(step == last_step);
  }));
}

TEST_F(SchedulerTest, DeleteRequiresExperimentAndDependentsToBeFinished) {
  const int64_t id = Submit();
  const v1::Lease lease = Lease();
  EXPECT_THAT(ApplyTransition(&Lifecycle::Delete, id),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("cancel it first")));
  ASSERT_OK(
      scheduler_->WithLease(lease.attempt_id(), "workers/a", [](Sql& sql, const store::Attempt& attempt) {
        store::PutArtifact(sql, attempt.id, "weights.safetensors", 0, "");
        return absl::OkStatus();
      }));
  ASSERT_OK(Report(lease, {MakeResultReport(lease)}));
  const int64_t dependent = Submit("start_from: 1");
  EXPECT_THAT(ApplyTransition(&Lifecycle::Delete, id),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("experiment 2 starts from")));
  ASSERT_OK(ApplyTransition(&Lifecycle::Cancel, dependent));
  EXPECT_OK(ApplyTransition(&Lifecycle::Delete, id));
  EXPECT_THAT(ApplyTransition(&Lifecycle::Retry, dependent),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("no experiment 1")));
  ASSERT_OK(ApplyTransition(&Lifecycle::Delete, dependent));
  EXPECT_EQ(Submit(), 3);
}

TEST_F(SchedulerTest, ReportsAboveRateLimitAreRejectedUntilTokensRefill) {
  Submit();
  const v1::Lease lease = Lease();
  const std::vector<v1::Report> max_batch(kMaxReportsPerCall, MakeLogReport(""));
  EXPECT_THAT(Report(lease, std::vector(kMaxReportsPerCall + 1, MakeLogReport(""))),
              StatusIs(absl::StatusCode::kInvalidArgument));
  ASSERT_OK(Report(lease, max_batch));
  ASSERT_OK(Report(lease, max_batch, kMaxReportsPerCall));
  const auto one_more = [&] { return Report(lease, {MakeLogReport("")}, int64_t{2} * kMaxReportsPerCall); };
  EXPECT_THAT(one_more(),
              StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("2,000 reports a second")));
  AdvanceClock(kLeasePeriod / 2);
  EXPECT_OK(one_more());
}

TEST_F(SchedulerTest, RacingWorkersAndExpiriesLeaveEachTrialOneResult) {
  const int64_t id = Submit("sweep: {repeats: 100}");
  std::atomic<int> results = 0;
  {
    const std::jthread clock([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(5))) AdvanceClock(2 * kLeasePeriod);
    });
    std::vector<std::jthread> workers(8);
    for (size_t i = 0; i < workers.size(); ++i) {
      workers[i] = std::jthread([&, name = absl::StrCat(i)] {
        while (results < 100) {
          const v1::Lease lease = Lease(name);
          if (lease.trial().empty()) {
            EXPECT_OK(ApplyTransition(&Lifecycle::Retry, id));
          } else if (Report(lease, {MakeResultReport(lease)}, 0, name).ok()) {
            ++results;
          }
        }
      });
    }
    for (std::jthread& worker : workers) worker.join();
  }
  EXPECT_EQ(results, 100);
  EXPECT_EQ(GetExperiment(id).state(), v1::STATE_SUCCEEDED);
}

}  // namespace
}  // namespace discern
