#include <array>
#include <string>

#include "common/planning/search_space.h"
#include "common/planning/trials.h"
#include "common/schema/field_error.h"
#include "tests/support.h"

namespace discern {
namespace {

// A client relies on IsUnknownCipherError to decide whether to look for a cipher among the workers' plug-ins.

absl::Status GetPlanningStatus(const std::string& yaml) { return PlanTrials(ParseSpecOrDie(yaml)).status(); }

TEST(UnknownCipherError, IsReportedForAPlainSpec) {
  for (const char* yaml :
       {"differential: {cipher: toy}", "indistinguishability: {cipher: toy}", "audit: {cipher: toy}",
        "siamese: {first: {cipher: {name: speck32/64, then: {name: toy}}}}",
        "siamese: {first: {generator: {name: toy}}}", "prediction: {generator: {name: toy}}",
        "regression: {generator: {name: toy}}"}) {
    const absl::Status status = GetPlanningStatus(yaml);
    EXPECT_TRUE(IsUnknownCipherError(status)) << yaml << ": " << status;
  }
}

TEST(UnknownCipherError, IsReportedForAGridValue) {
  for (const char* yaml : {"differential: {}\nsweep: {grid: {differential.cipher: [speck32/64, toy]}}",
                           "prediction: {}\nsweep: {grid: {prediction.generator.name: [minstd, toy]}}"}) {
    const absl::Status status = GetPlanningStatus(yaml);
    EXPECT_TRUE(IsUnknownCipherError(status)) << yaml << ": " << status;
    EXPECT_THAT(std::string(status.message()), testing::StartsWith("sweep.grid."));
  }
}

TEST(UnknownCipherError, IsReportedForTheBaseSpecOfASearch) {
  const absl::Status status = GetPlanningStatus(
      "differential: {cipher: toy}\nsweep: {search: {space: {training.l2: {min: 0, max: 1}}}}");
  EXPECT_TRUE(IsUnknownCipherError(status)) << status;
}

// PlanTrials does not resolve a search's choices, so the error arises when a point with that choice is
// resolved.
TEST(UnknownCipherError, IsReportedForAChoiceOfASearchSpace) {
  for (const char* yaml : {"differential: {cipher: speck32/64}\nsweep: {search: {space: "
                           "{differential.cipher: {choices: [toy]}}}}",
                           "prediction: {generator: {name: minstd}}\n"
                           "sweep: {search: {space: {prediction.generator.name: {choices: [toy]}}}}"}) {
    const v1::Spec spec = ParseSpecOrDie(yaml);
    const absl::Status status = ForEachGridTrial(spec, [&](v1::Trial& trial) {
      const SearchSpace space = ReadSearchSpace(spec.sweep().search(), trial).value();
      EXPECT_OK(ApplyPoint(space, std::array{0.0}, trial));
      return ResolveTrial(trial.spec(), nullptr).status();
    });
    EXPECT_TRUE(IsUnknownCipherError(status)) << yaml << ": " << status;
  }
}

TEST(UnknownCipherError, IsNotReportedForOtherErrors) {
  for (const char* yaml :
       {"differential: {}", "differential: {cipher: speck32/64, rounds: 99}",
        "indistinguishability: {cipher: speck32/64, mode: toy}", "prediction: {generator: {name: lcg}}",
        "differential: {cipher: speck32/64}\nsweep: {grid: {differential.rounds: [99]}}",
        "differential: {cipher: tea}\nsweep: {search: {space: {training.optimizer: {choices: [toy]}}}}"}) {
    const absl::Status status = GetPlanningStatus(yaml);
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << yaml;
    EXPECT_FALSE(IsUnknownCipherError(status)) << yaml << ": " << status;
  }
}

}  // namespace
}  // namespace discern
