#include <rapidcheck.h>

#include <functional>

#include "common/ciphers/cipher.h"
#include "common/ciphers/random.h"
#include "common/kinds/differential/stages.h"
#include "common/kinds/kind.h"
#include "common/planning/verdict.h"
#include "tests/support.h"
#include "worker/evaluation/baselines.h"
#include "worker/kinds/audit/avalanche.h"
#include "worker/kinds/audit/difference_search.h"
#include "worker/kinds/audit/stage_planner.h"

namespace discern {
namespace {

v1::AuditFindings SearchDifferences(const std::string& section) {
  const v1::Spec spec = ResolveSpecOrDie("seed: 1\naudit: " + section);
  v1::AuditFindings findings;
  const Cipher cipher = GetCipher(spec, spec.audit());
  MeasureAvalanche(cipher, spec.seed(), static_cast<int>(spec.audit().rounds()), Deadline(INFINITY),
                   findings);
  FindDifferences(spec, cipher, INFINITY, Deadline(INFINITY), findings);
  return findings;
}

TEST(DifferenceSearch, FindsGohrsDifferenceAndOneOfSimonsRotations) {
  EXPECT_EQ(SearchDifferences("{cipher: speck32/64}").candidates(0).difference(), "0x00400000");
  const uint64_t simon =
      std::stoull(SearchDifferences("{cipher: simon32/64}").candidates(0).difference(), nullptr, 16);
  EXPECT_TRUE(std::has_single_bit(simon) && simon < 0x10000) << simon;
}

// Kelsey, Schneier and Wagner, 1996: the top bits of two words of a key cancel.
TEST(DifferenceSearch, FindsTheEquivalentKeysOfTea) {
  const v1::AuditFindings::Candidate best =
      SearchDifferences("{cipher: tea, related_key: true, rounds: 12}").candidates(0);
  EXPECT_EQ(best.easy_round(), 12);
  EXPECT_EQ(best.difference(), "0x0000000000000000");
  EXPECT_THAT(best.key_difference(), testing::MatchesRegex("0x(8000000080000000|0000000000000000){2}"));
}

// Gohr's table 2 gives 0.911 for the full difference distribution table. Counting samples finds only its
// frequent entries.
TEST(Baselines, StayBelowFullDifferenceTableAndAreAtChanceForIdealCipher) {
  const auto measure = [](const std::string& section) {
    const v1::Spec spec = ResolveSpecOrDie("seed: 1\ndifferential: " + section);
    return MeasureBaselines(*GetKind(spec).make_source(spec, TrialResources()), 4'000'000, 100'000);
  };
  const v1::Baselines five_rounds = measure("{cipher: speck32/64, rounds: 5}");
  EXPECT_THAT(five_rounds.difference_table().accuracy(),
              testing::AllOf(testing::Gt(0.6), testing::Lt(0.911)));
  EXPECT_GT(five_rounds.bit_bias().accuracy(), 0.7);
  // The first round's difference is deterministic. The second round adds 0x0100 to 0x8000, which has no carry
  // with probability 1/2.
  const v1::Baselines two_rounds = measure("{cipher: speck32/64, rounds: 2, pairs: 2}");
  EXPECT_EQ(two_rounds.frequent_differences(0).difference(), "0x81008102");
  EXPECT_NEAR(two_rounds.frequent_differences(0).probability(), 0.5, 0.002);
  EXPECT_EQ(two_rounds.biased_bits(0).bit(), 24);
  const v1::Baselines ideal = measure("{cipher: ideal, rounds: 1}");
  EXPECT_GT(std::min(ideal.bit_bias().p_value(), ideal.difference_table().p_value()), 0.001);
  EXPECT_TRUE(ideal.biased_bits().empty() && ideal.frequent_differences().empty());
}

// Runs PlanNextStage to completion for the candidates "a", "b" and "c", of which "c" has a low score. A
// stage's validation accuracy is 0.7 if `is_learned` returns true for it, and otherwise 0.5.
v1::StagedTrainingState SimulateAudit(uint32_t max_rounds, double budget,
                                      const std::function<bool(const v1::Stage&)>& is_learned) {
  v1::StagedTrainingState state;
  for (const std::string difference : {"a", "b", "c"}) {
    v1::AuditFindings::Candidate& candidate = *state.mutable_findings()->add_candidates();
    candidate.set_difference(difference);
    candidate.set_easy_round(std::min(3U, max_rounds));
    candidate.set_biased_round(5);
    candidate.set_score(difference == "c" ? 1 : 2);
  }
  double remaining_samples = budget;
  while (const std::optional<v1::Stage> stage =
             PlanNextStage(state, max_rounds, {budget, remaining_samples})) {
    EXPECT_LE(stage->after(), state.stage_results_size());
    EXPECT_LE(stage->rounds(), max_rounds);
    v1::StageResult& stage_result = *state.add_stage_results();
    *stage_result.mutable_stage() = *stage;
    stage_result.set_validation_samples(10'000);
    stage_result.mutable_validation()->set_accuracy(is_learned(*stage) ? 0.7 : 0.5);
    remaining_samples -= static_cast<double>(stage->samples());
  }
  EXPECT_GE(remaining_samples, 0);
  return state;
}

TEST(StagePlanner, SpendsMostOfBudgetOnHighestRoundsAndStopsAtUnlearnedRound) {
  const v1::StagedTrainingState state = SimulateAudit(22, 1e8, [](const v1::Stage& stage) {
    return stage.rounds() <= (stage.difference() != "b" ? 5 : stage.samples() < 5'000'000 ? 6 : 7);
  });
  std::map<std::pair<std::string, uint32_t>, uint64_t> samples_by_stage;
  for (const v1::StageResult& stage_result : state.stage_results())
    samples_by_stage[{stage_result.stage().difference(), stage_result.stage().rounds()}] +=
        stage_result.stage().samples();
  EXPECT_GT((samples_by_stage[{"b", 7}] + samples_by_stage[{"b", 8}]), 65'000'000);
  std::string tested_stages;
  for (const int stage_number : SelectStagesToTest(state))
    absl::StrAppend(&tested_stages, state.stage_results(stage_number - 1).stage().difference(),
                    state.stage_results(stage_number - 1).stage().rounds());
  EXPECT_EQ(tested_stages, "b1b2b3b4b5b6b7b8a5c5");
}

TEST(StagePlanner, LongAttemptSkipsRoundsThatAnotherDifferenceLearned) {
  for (const uint32_t extra_rounds : {0, 1, 2}) {
    const v1::StagedTrainingState state = SimulateAudit(22, 1e8, [&](const v1::Stage& stage) {
      return stage.rounds() <= (stage.difference() == "c" ? 5 + extra_rounds : 5);
    });
    EXPECT_EQ(state.stage_results().rbegin()->stage().difference(), extra_rounds == 0 ? "a" : "c");
    EXPECT_EQ(state.stage_results().rbegin()->stage().rounds(), 6 + extra_rounds);
  }
}

TEST(StagePlanner, StaysWithinBudgetForAnyValidationResults) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const double budget = std::pow(10, *rc::gen::inRange(4, 11));
    const v1::StagedTrainingState state = SimulateAudit(
        *rc::gen::inRange(1, 40), budget, [&](const v1::Stage& /*stage*/) { return Mix64(seed++) % 3 != 0; });
    RC_ASSERT(!SelectStagesToTest(state).empty());
  }));
}

// Returns the duration of an audit with a budget of 15 seconds, if a step takes `step_seconds` plus
// `sample_seconds` for each sample.
double SimulateTimedAudit(double step_seconds, double sample_seconds, bool is_gpu) {
  constexpr double kBudgetSeconds = 15;
  constexpr uint32_t kBatchSize = 10'000;
  v1::StagedTrainingState state;
  v1::AuditFindings::Candidate& candidate = *state.mutable_findings()->add_candidates();
  candidate.set_easy_round(3);
  candidate.set_biased_round(5);
  for (double seconds = 0;;) {
    const double rate = EstimateTrainingRate(state, kBatchSize, is_gpu);
    const auto stage = PlanNextStage(state, 22, {rate * kBudgetSeconds, rate * (kBudgetSeconds - seconds)});
    if (!stage) {
      EXPECT_EQ(state.stage_results().rbegin()->stage().rounds(), 8)
          << "the last stage must be at the first unlearned round";
      return seconds;
    }
    v1::StageResult& stage_result = *state.add_stage_results();
    *stage_result.mutable_stage() = *stage;
    stage_result.set_samples(stage->samples());
    stage_result.set_seconds(0.05 +
                             static_cast<double>(stage->samples()) *
                                 (sample_seconds + step_seconds / GetStageBatchSize(*stage, kBatchSize)));
    stage_result.set_validation_samples(10'000);
    stage_result.mutable_validation()->set_accuracy(stage->rounds() <= 7 ? 0.7 : 0.5);
    seconds += stage_result.seconds();
  }
}

TEST(StagePlanner, UsesItsTimeBudgetOnEveryDevice) {
  const auto is_near_budget = testing::AllOf(testing::Gt(12), testing::Lt(15.1));
  EXPECT_THAT(SimulateTimedAudit(1e-4, 3e-6, /*is_gpu=*/false), is_near_budget);
  EXPECT_THAT(SimulateTimedAudit(4e-4, 2e-8, /*is_gpu=*/true), is_near_budget);
  // A large model on a GPU, and a CPU with many cores.
  EXPECT_THAT(SimulateTimedAudit(4e-4, 4e-6, /*is_gpu=*/true), is_near_budget);
  EXPECT_THAT(SimulateTimedAudit(1e-3, 1e-7, /*is_gpu=*/false), is_near_budget);
}

TEST(AuditVerdict, IsCorrectedForTestCountAndTrialCount) {
  v1::Result result;
  *result.mutable_spec() = ResolveSpecOrDie("audit: {cipher: speck32/64}");
  result.mutable_audit()->set_full_rounds(22);
  for (const double p_value : {1e-9, 2e-4, 6e-4, 0.4}) {
    v1::AuditFindings::Round& round = *result.mutable_audit()->add_rounds();
    round.set_rounds(result.audit().rounds_size());
    round.set_train_samples(1'000'000);
    round.mutable_overlap()->set_unseen_samples(1000);
    round.mutable_overlap()->set_unseen_p_value(p_value);
  }
  AssignVerdicts(std::array{&result}, 1);
  EXPECT_EQ(result.highest_round(), 2);
  EXPECT_DOUBLE_EQ(result.evidence().distinguished_p_value(), 6e-4);
  AssignVerdicts(std::array{&result}, 2);
  EXPECT_EQ(result.highest_round(), 1);
  EXPECT_EQ(result.audit().margin(), 21);

  result.mutable_audit()->add_candidates()->set_difference("0xa");
  result.mutable_audit()->mutable_rounds(0)->set_difference("0xa");
  AssignVerdicts(std::array{&result}, 1);
  EXPECT_THAT(result.summary(),
              testing::HasSubstr("The first candidate, input difference 0xa, reached 1 round."));
}

// Returns the result, with its verdict, of an audit of speck32/64 that tested `p_values.size()` rounds.
// `edit_last_round` is applied to the last round before the verdict.
v1::Result MakeAuditResult(
    const std::string& fields, const std::vector<double>& p_values,
    const std::function<void(v1::AuditFindings::Round&)>& edit_last_round = [](v1::AuditFindings::Round&) {
    }) {
  v1::Result result;
  *result.mutable_spec() = ResolveSpecOrDie("audit: {cipher: speck32/64, " + fields + "}");
  result.mutable_audit()->set_full_rounds(22);
  for (const double p_value : p_values) {
    v1::AuditFindings::Round& round = *result.mutable_audit()->add_rounds();
    round.set_rounds(result.audit().rounds_size());
    round.set_train_samples(1'000'000);
    round.mutable_overlap()->set_unseen_samples(1000);
    round.mutable_overlap()->set_unseen_p_value(p_value);
  }
  edit_last_round(*result.mutable_audit()->mutable_rounds()->rbegin());
  AssignVerdicts(std::array{&result}, 1);
  return result;
}

TEST(AuditVerdict, HasAMarginAfterAFailedRoundOrTheLastOne) {
  const v1::Result failed = MakeAuditResult("rounds: 2", {0, 0.5});
  EXPECT_EQ(failed.audit().limit(), v1::AuditFindings::LIMIT_FAILED_ROUND);
  EXPECT_THAT(failed.summary(), HasSubstr("That leaves a margin of 21 rounds."));
  const v1::Result broken = MakeAuditResult("", std::vector(22, 0.0));
  EXPECT_EQ(broken.audit().limit(), v1::AuditFindings::LIMIT_FULL_CIPHER);
  EXPECT_TRUE(broken.audit().has_margin());
  EXPECT_EQ(broken.audit().margin(), 0);
}

TEST(AuditVerdict, HasNoMarginWithoutAFailedRoundAndNamesWhatToRaise) {
  const auto shorten_training = [](v1::AuditFindings::Round& round) { round.set_train_samples(3000); };
  const auto shorten_test = [](v1::AuditFindings::Round& round) {
    round.mutable_overlap()->set_unseen_samples(10);
  };
  const auto add_winning_baseline = [](v1::AuditFindings::Round& round) {
    round.mutable_baselines()->set_samples(10'000);
    round.mutable_baselines()->mutable_difference_table()->set_p_value(1);
  };
  for (const auto& [result, expected_advice] : std::vector<std::pair<v1::Result, std::string>>{
           {MakeAuditResult("rounds: 2", {0, 0}), "no margin: raise audit.rounds"},
           {MakeAuditResult("", {0, 0}), "no margin: raise training.max_seconds"},
           {MakeAuditResult("", {0, 0.5}, shorten_training), "no margin: raise training.max_seconds"},
           {MakeAuditResult("", {0.5}, shorten_training), "no margin: raise training.max_seconds"},
           {MakeAuditResult("", {0, 0.5}, add_winning_baseline), "no margin: raise training.max_seconds"},
           {MakeAuditResult("", {0, 0.5}, shorten_test),
            "needs 11 samples to show anything, so there is no margin: raise evaluation.test_samples"}}) {
    EXPECT_FALSE(result.audit().has_margin()) << result.summary();
    EXPECT_THAT(result.summary(), HasSubstr(expected_advice));
    EXPECT_THAT(result.summary(), Not(HasSubstr("leaves a margin")));
  }
}

}  // namespace
}  // namespace discern
