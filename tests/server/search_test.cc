#include <rapidcheck.h>

#include <set>

#include "common/planning/grid.h"
#include "common/planning/warm_start.h"
#include "server/search/tpe.h"
#include "server/store/artifacts.h"
#include "tests/server/fixture.h"

namespace discern {
namespace {

using v1::SearchPoint;

// Runs TPE for up to `trials` points, scoring each with `score`, and returns the points.
template <class Score>
std::vector<std::vector<double>> RunTpe(const SearchSpace& space, size_t trials, uint64_t seed,
                                        const Score& score) {
  std::vector<std::vector<double>> points;
  std::vector<Observation> observed;
  while (points.size() < trials) {
    std::optional<std::vector<double>> point = SuggestPoint(space, observed, seed);
    if (!point) break;
    points.push_back(*std::move(point));
    observed.push_back({points.back(), score(points.back())});
  }
  return points;
}

TEST(Tpe, FindsOptimumThatRandomSearchMisses) {
  const auto score = [](const std::vector<double>& x) {
    return -std::hypot(x[0] - 0.2, x[1] - 0.7, x[2] - 0.9) - (x[3] == 2 ? 0 : 1);
  };
  const SearchSpace space = {{}, {}, {}, {.choices = std::vector<google::protobuf::Value>(4)}};
  int success_count = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    success_count +=
        std::ranges::any_of(RunTpe(space, 100, seed, score), [&](const auto& x) { return score(x) > -0.06; })
            ? 1
            : 0;
  }
  // A random search of 100 points gets this close with probability 1/45.
  EXPECT_GE(success_count, 14);
}

TEST(Tpe, ExhaustsFiniteSpaceWithoutDuplicates) {
  EXPECT_TRUE(rc::check([](uint64_t seed, bool log, bool feasible) {
    const int last = *rc::gen::inRange(2, 12);
    const size_t choices = *rc::gen::inRange(1, 5);
    // The range applies to the first choice alone.
    SearchSpace space = {{.choices = std::vector<google::protobuf::Value>(choices)},
                         {.min = 1, .max = 1.0 * last, .log = log, .is_integer = true}};
    space[1].conditions.push_back({0, std::vector<bool>(choices)});
    space[1].conditions[0].allowed[0] = true;
    const auto points = RunTpe(space, 100, seed, [&](const std::vector<double>& x) {
      return feasible ? std::optional(x[1]) : std::nullopt;
    });
    RC_ASSERT(points.size() == last + choices - 1);
    RC_ASSERT(std::set(points.begin(), points.end()).size() == points.size());
  }));
}

class SearchTest : public SchedulerTest {
 protected:
  int64_t SubmitSearch(const std::string& search, const std::string& more = "") {
    return Submit(absl::StrCat("seed: 1\nsweep: {", more, " search: {", search, "}}"));
  }

  // Reports a result whose validation accuracy, and for a winner also test accuracy, is the spec's
  // training.l2.
  void FinishAttempt(const v1::Lease& lease) {
    v1::Report report = MakeResultReport(lease, 1e-9);
    v1::Result& result = *report.mutable_result();
    const double score = lease.spec().training().l2();
    result.mutable_validation()->set_accuracy(score);
    if (lease.search_task().has_trained()) {
      EXPECT_EQ(lease.inputs().at(0).name(), kTrainedInput);
      result.mutable_test()->set_accuracy(score);
    } else {
      for (int tenth = 1; tenth <= 10; ++tenth)
        result.mutable_validation()->add_best_scores(score * tenth / 10);
      EXPECT_OK(
          scheduler_->WithLease(lease.attempt_id(), "workers/a", [](Sql& sql, const store::Attempt& attempt) {
            store::PutArtifact(sql, attempt.id, std::string(kWeightsFile), 1, "");
            return absl::OkStatus();
          }));
    }
    EXPECT_OK(Report(lease, {report}));
  }

  void FinishAllAttempts(bool restarts = false) {
    for (v1::Lease lease; (lease = Lease()).attempt_id() != 0;) {
      if (restarts) Restart();
      FinishAttempt(lease);
    }
  }

  static std::vector<std::string> ListParameters(const v1::Experiment& experiment) {
    std::vector<std::string> descriptions;
    for (const v1::Trial& trial : experiment.trials())
      descriptions.push_back(DescribeParameters(trial.parameters()));
    return descriptions;
  }

  static size_t CountOutcomes(const v1::Experiment& experiment, SearchPoint::Outcome outcome) {
    return std::ranges::count(experiment.trials(), outcome,
                              [](const v1::Trial& trial) { return trial.point().outcome(); });
  }
};

constexpr const char* kSpace =
    "space: {training.l2: {min: 0, max: 1}, training.samples: {choices: [1e4, 1e8]}}";

TEST_F(SearchTest, TestsOnlyTheBestPointAndKeepsOnlyItsWeights) {
  const int64_t id = SubmitSearch(absl::StrCat("trials: 14, ", kSpace));
  FinishAllAttempts();
  const v1::Experiment experiment = GetExperiment(id);
  ASSERT_EQ(experiment.trials_size(), 14);
  EXPECT_EQ(experiment.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(experiment.result().evidence().trials(), 1);
  const v1::Trial best = std::ranges::max(
      experiment.trials(), {}, [](const v1::Trial& trial) { return trial.spec().training().l2(); });
  EXPECT_EQ(experiment.result().winner(), best.number());
  for (const v1::Trial& trial : experiment.trials()) {
    const int win_count = trial.number() == best.number() ? 1 : 0;
    EXPECT_EQ(trial.result().has_test(), win_count);
    EXPECT_EQ(trial.artifacts_size(), win_count);
    EXPECT_EQ(trial.attempts(), 1 + win_count);
    EXPECT_EQ(trial.spec().seed(), 1);
    EXPECT_EQ(trial.spec().evaluation().validation_samples(), 100'000);
  }
}

TEST_F(SearchTest, RestartsDoNotChangeSuggestedPoints) {
  const std::string search = absl::StrCat("trials: 16, ", kSpace);
  const int64_t baseline = SubmitSearch(search);
  FinishAllAttempts();
  const int64_t with_restarts = SubmitSearch(search);
  FinishAllAttempts(/*restarts=*/true);
  EXPECT_EQ(ListParameters(GetExperiment(with_restarts)), ListParameters(GetExperiment(baseline)));
  EXPECT_EQ(GetExperiment(with_restarts).result().winner(), GetExperiment(baseline).result().winner());
}

TEST_F(SearchTest, ParallelPointsAreDistinctAndRespectLimit) {
  const int64_t id = SubmitSearch("parallel: 3, space: {training.l2: {choices: [0.1, 0.2, 0.3, 0.4]}}");
  const std::array leases = {Lease(), Lease(), Lease()};
  EXPECT_EQ(Lease().trial(), "");
  for (const v1::Lease& lease : leases) FinishAttempt(lease);
  FinishAllAttempts();
  EXPECT_THAT(ListParameters(GetExperiment(id)),
              testing::UnorderedElementsAre("training.l2=0.1", "training.l2=0.2", "training.l2=0.3",
                                            "training.l2=0.4"));
  EXPECT_EQ(GetExperiment(id).result().test().accuracy(), 0.4);
}

TEST_F(SearchTest, EachGridTrialHasItsOwnSearchAndWinnersAreCorrectedTogether) {
  const int64_t id =
      SubmitSearch(absl::StrCat("trials: 3, ", kSpace), "repeats: 2, grid: {differential.rounds: [5, 6]},");
  FinishAllAttempts();
  const v1::Experiment experiment = GetExperiment(id);
  EXPECT_EQ(experiment.trials_size(), 12);
  EXPECT_THAT(experiment.result().summary(), HasSubstr("Of 4 search winners"));
  ASSERT_EQ(experiment.result().repeats_size(), 2);
  EXPECT_EQ(DescribeParameters(experiment.result().repeats(1).parameters()), "differential.rounds=6");
  std::set<std::pair<uint32_t, uint64_t>> seeds;
  for (const v1::Trial& trial : experiment.trials()) {
    seeds.emplace(trial.point().search(), trial.spec().seed());
    EXPECT_EQ(trial.result().evidence().trials(), trial.result().has_test() ? 4 : 0);
  }
  EXPECT_EQ(seeds.size(), 4);
}

TEST_F(SearchTest, ContinuesAfterInfeasiblePoints) {
  const int64_t id = SubmitSearch("space: {training.l2: {choices: [0.1, 0.2, 500, 600]}}");
  v1::Report failure;
  failure.set_failure("the loss became NaN");
  ASSERT_OK(Report(Lease(), {failure}));
  FinishAllAttempts();
  const v1::Experiment experiment = GetExperiment(id);
  EXPECT_EQ(experiment.state(), v1::STATE_SUCCEEDED);
  EXPECT_THAT(experiment.result().summary(), HasSubstr("the best of 4 points (3 infeasible)"));
  ASSERT_OK(ApplyTransition(&Lifecycle::Retry, id));
  EXPECT_EQ(Lease().trial(), "");

  const v1::Experiment infeasible =
      GetExperiment(SubmitSearch("trials: 5000, space: {training.l2: {min: 200, max: 300}}"));
  EXPECT_EQ(infeasible.state(), v1::STATE_FAILED);
  EXPECT_THAT(infeasible.error(),
              HasSubstr("no point of search 1 could be trained. Trial 100: training.l2: must be from"));
}

TEST_F(SearchTest, PrunesBelowLowerQuartileAfterFiveCompletedPoints) {
  for (const bool prunes : {true, false}) {
    const int64_t id = SubmitSearch(absl::StrCat("prune: ", prunes, ", ", kSpace));
    std::vector<double> scores;
    while (scores.size() < 5) {
      const v1::Lease lease = Lease();
      EXPECT_TRUE(lease.search_task().least_scores().empty());
      scores.push_back(lease.spec().training().l2());
      FinishAttempt(lease);
    }
    std::ranges::sort(scores);
    const auto min_scores = Lease().search_task().least_scores();
    ASSERT_EQ(min_scores.size(), prunes ? 9 : 0);
    if (prunes) {
      EXPECT_EQ(min_scores[1], -1);
      EXPECT_DOUBLE_EQ(min_scores[4], scores[1] / 2);
    }
    ASSERT_OK(ApplyTransition(&Lifecycle::Cancel, id));
  }
}

TEST_F(SearchTest, ElapsedTimeCountsOnlyWhileAPointRuns) {
  const int64_t id = SubmitSearch(absl::StrCat("max_seconds: 0.05, ", kSpace));
  absl::SleepFor(absl::Milliseconds(60));
  const v1::Lease lease = Lease();
  EXPECT_EQ(GetExperiment(id).trials(1).state(), v1::STATE_QUEUED);
  absl::SleepFor(absl::Milliseconds(60));
  FinishAttempt(lease);
  FinishAllAttempts();
  const v1::Experiment experiment = GetExperiment(id);
  EXPECT_EQ(experiment.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(experiment.result().winner(), 1);
  EXPECT_EQ(CountOutcomes(experiment, SearchPoint::OUTCOME_SKIPPED), 1);
}

TEST_F(SearchTest, NoPointIsLeasedAfterMaxSeconds) {
  SubmitSearch(absl::StrCat("max_seconds: 0.05, ", kSpace));
  Lease();
  absl::SleepFor(absl::Milliseconds(60));
  Submit("", -1);
  EXPECT_EQ(Lease().trial(), "experiments/2/trials/1");
}

TEST_F(SearchTest, ServerDowntimeDoesNotCountAsElapsedTime) {
  SubmitSearch(absl::StrCat("max_seconds: 1, ", kSpace));
  const v1::Lease lease = Lease();
  absl::SleepFor(absl::Milliseconds(1100));
  Restart();
  FinishAttempt(lease);
  EXPECT_EQ(Lease().trial(), "experiments/1/trials/2");
}

TEST_F(SearchTest, CancelledSearchHasNoTestUntilRetried) {
  const int64_t id = SubmitSearch(absl::StrCat("trials: 4, ", kSpace));
  FinishAttempt(Lease());
  for (const bool cancel_during_test : {false, true}) {
    v1::Lease lease = Lease();
    for (; cancel_during_test && !lease.search_task().has_trained(); lease = Lease()) FinishAttempt(lease);
    ASSERT_OK(ApplyTransition(&Lifecycle::Cancel, id));
    EXPECT_EQ(GetExperiment(id).state(), v1::STATE_CANCELLED);
    EXPECT_FALSE(GetExperiment(id).has_result());
    EXPECT_EQ(Lease().trial(), "");
    ASSERT_OK(ApplyTransition(&Lifecycle::Retry, id));
  }
  FinishAllAttempts();
  EXPECT_EQ(GetExperiment(id).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(CountOutcomes(GetExperiment(id), SearchPoint::OUTCOME_COMPLETE), 3);
  EXPECT_OK(ApplyTransition(&Lifecycle::Delete, id));
}

}  // namespace
}  // namespace discern
