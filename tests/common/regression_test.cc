#include <rapidcheck.h>

#include <bit>
#include <cmath>
#include <random>

#include "common/kinds/regression/samples.h"
#include "tests/support.h"

namespace discern {
namespace {

v1::Spec ResolveRegressionSpec(const std::string& fields) {
  return ResolveSpecOrDie("seed: 1\nregression: {" + fields + "}");
}

double StepMap(const RealMap& map, double x) { return map.Value(map.Next(std::bit_cast<uint64_t>(x))); }

TEST(RealMap, PowerMapPieceCountsMatchThePaper) {
  for (const auto& [offset, piece_count] :
       {std::pair("3.141592653589793", 913), {"1.0471975511965976", 35}}) {
    const auto map =
        MakeRealMap(ResolveRegressionSpec(absl::StrCat("power_map: {offset: ", offset, "}")).regression());
    int wrap_count = 0;
    for (int i = 1; i < 100'000; ++i)
      wrap_count += StepMap(*map, i * 1e-5) < StepMap(*map, (i - 1) * 1e-5) ? 1 : 0;
    EXPECT_EQ(wrap_count + 1, piece_count);
  }
}

TEST(RealMap, PowerMapMatchesStdPowForAnyExponent) {
  EXPECT_TRUE(rc::check([](uint16_t x_digits, int16_t exponent_digits) {
    const double x = x_digits / 65536.0;
    v1::Regression section;
    section.mutable_power_map()->set_offset(0.7);
    section.mutable_power_map()->set_exponent(exponent_digits / 3001.0);
    const double error =
        StepMap(*MakeRealMap(section), x) - std::pow(x + 0.7, section.power_map().exponent());
    RC_ASSERT(std::abs(error - std::round(error)) < 1e-10);
  }));
}

TEST(RealMap, LcgMatchesStandardLibrary) {
  const auto check = [](const std::string& fields, auto engine) {
    const auto map = MakeRealMap(ResolveRegressionSpec("lcg: {" + fields + "}").regression());
    uint64_t state = 1;
    for (int i = 0; i < 10'000; ++i) ASSERT_EQ(state = map->Next(state), engine());
  };
  check("multiplier: 16807, modulus: 2147483647", std::minstd_rand0());
  check("multiplier: 6364136223846793005, increment: 1442695040888963407, modulus: 0",
        std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0>());
}

TEST(RegressionSource, ReportsCycleOfTrainingSequence) {
  const std::string lcg = "lcg: {multiplier: 5, increment: 1, modulus: 1024}, sequence_length: ";
  EXPECT_FALSE(RegressionSource(ResolveRegressionSpec(lcg + "1023"), TrialResources()).cycle());
  EXPECT_EQ(RegressionSource(ResolveRegressionSpec(lcg + "1024"), TrialResources())
                .cycle()
                .value_or(v1::Fit::Cycle())
                .length(),
            1024);

  const RegressionSource converging_source(
      ResolveRegressionSpec("logistic_map: {rate: 3.2}, sequence_length: 1000"), TrialResources());
  const v1::Fit::Cycle cycle = converging_source.cycle().value_or(v1::Fit::Cycle());
  ASSERT_GT(cycle.start(), 0);
  EXPECT_EQ(converging_source.sequence()[cycle.start()],
            converging_source.sequence()[cycle.start() + cycle.length()]);
  EXPECT_NE(converging_source.sequence()[cycle.start() - 1],
            converging_source.sequence()[cycle.start() - 1 + cycle.length()]);
}

}  // namespace
}  // namespace discern
