#include "common/planning/search_space.h"

#include <rapidcheck.h>

#include "common/planning/trials.h"
#include "common/schema/writer.h"
#include "tests/support.h"

namespace discern {
namespace {

v1::Spec ParseSpecWithSweep(const std::string& sweep) {
  return ParseSpecOrDie("seed: 1\ndifferential: {cipher: speck32/64}\nsweep: {" + sweep + "}");
}

// Returns the parameters of each grid trial at the point `coordinates`, after a round trip of the spec
// through YAML.
std::vector<std::string> DescribePointSettings(const std::string& sweep,
                                               const std::vector<double>& coordinates) {
  const v1::Spec spec = ParseSpecOrDie(ToYaml(ParseSpecWithSweep(sweep)));
  std::vector<std::string> settings;
  EXPECT_OK(PlanTrials(spec));
  EXPECT_OK(ForEachGridTrial(spec, [&](v1::Trial& grid_trial) {
    const SearchSpace space = ReadSearchSpace(spec.sweep().search(), grid_trial).value();
    std::vector<double> point = coordinates;
    ClearInactiveCoordinates(space, point);
    absl::Status status = ApplyPoint(space, point, grid_trial);
    settings.push_back(DescribeParameters(grid_trial.parameters()));
    return status;
  }));
  return settings;
}

TEST(SearchSpace, RangeTypeFollowsFieldType) {
  EXPECT_THAT(DescribePointSettings(
                  "search: {space: {training.samples: {min: 1e3, max: 1e7, log: true}, Training.L2: "
                  "{min: 1e-6, max: 1e-2, log: yes},"
                  "model.resnet.depth: {min: 1, max: 4}}}",
                  {0.26, 0.5, 1}),
              ElementsAre("model.resnet.depth=2, training.l2=0.0001, training.samples=10000000"));
}

TEST(SearchSpace, SnappingKeepsTheValueWithinItsRange) {
  EXPECT_TRUE(rc::check([](uint16_t low, uint16_t width, uint16_t fraction, bool log) {
    const Dimension range = {.min = low + 1.0, .max = low + 2.0 + width, .log = log, .is_integer = true};
    const double value = range.GetValue(fraction / 65535.0).number_value();
    const double snapped = range.SnapCoordinate(fraction / 65535.0);
    RC_ASSERT(value >= range.min && value <= range.max && snapped > 0 && snapped < 1);
    RC_ASSERT(range.GetValue(snapped).number_value() == value);
  }));
}

TEST(SearchSpace, ConditionMatchesChoiceOrGridValue) {
  const std::string sweep =
      "grid: {differential.rounds: [5, 6]}, search: {space: {training.optimizer: {choices: [adamw, sgd]},"
      "training.weight_decay: {min: 0, max: 1, when: {training.optimizer: AdamW, differential.rounds: "
      "[6.0]}}}}";
  EXPECT_THAT(DescribePointSettings(sweep, {0, 0.5}),
              ElementsAre("differential.rounds=5, training.optimizer=adamw",
                          "differential.rounds=6, training.optimizer=adamw, training.weight_decay=0.5"));
  EXPECT_THAT(DescribePointSettings(sweep, {1, 0.5}), testing::Each(Not(HasSubstr("weight_decay"))));
}

TEST(SearchSpace, ModelFieldIsActiveOnlyWithThatModel) {
  const std::string fields = "model.cnn.layers: {min: 1, max: 2}, model.lstm.cells: {choices: [8]}";
  EXPECT_THAT(DescribePointSettings("grid: {model: [cnn, lstm]}, search: {space: {" + fields + "}}", {0, 0}),
              ElementsAre("model.cnn.layers=1, model=cnn", "model.lstm.cells=8, model=lstm"));
  EXPECT_THAT(
      DescribePointSettings("search: {space: {model: {choices: [cnn, {lstm: {layers: 1}}]}, " + fields + "}}",
                            {1, 0, 0}),
      ElementsAre("model.lstm.cells=8, model={lstm: {layers: 1}}"));
}

TEST(SearchSpace, InvalidSearchIsRejectedWithCause) {
  for (const auto& [sweep, expected_error] : std::vector<std::pair<std::string, std::string>>{
           {"search: {}", "needs 1 to 64 parameters"},
           {"search: {space: {training.rate: {min: 0, max: 1}}}",
            "space.training.rate: training.rate: unknown field"},
           {"search: {space: {training.l2: {min: 1, max: 0}}}", "is empty"},
           {"search: {space: {training.l2: {min: 0, max: 1, log: true}}}", "needs a min above 0"},
           {"search: {space: {training.l2: {min: 0}}}", "needs choices, or min and max"},
           {"search: {space: {training.l2: {choices: []}}}", "has no choices"},
           {"search: {space: {training.epochs: {min: 1.5, max: 3}}}", "not a whole number"},
           {"search: {space: {training.optimizer: {min: 1, max: 3}}}", "is not numeric"},
           {"search: {space: {training.optimizer: {choices: [adam, adom]}}}", "did you mean"},
           {"search: {space: {indistinguishability.key: {choices: [1, 2]}}}",
            "must be the same for all points"},
           {"search: {space: {regression: {choices: [{}]}}}", "must be the same for all points"},
           {"search: {space: {seed: {min: 1, max: 3}}}", "must be the same for all points"},
           {"search: {space: {training.l2: {min: 0, max: 1, when: {training.loss: mse}}}}",
            "is neither in sweep.grid"},
           {"search: {space: {training.l2: {choices: [0], when: {training.l2: 0}}}}", "in a cycle"},
           {"grid: {model: [mlp]}, search: {space: {model.cnn.layers: {min: 1, max: 2}}}",
            "applies to no point"},
           {"search: {space: {model.cnn.layers: {min: 1, max: 2}, model.lstm.layers: {min: 1, max: 2}}}",
            "conflicts with an alternative that another parameter selects"},
           {"grid: {training.l2: [0]}, search: {space: {training.l2: {min: 0, max: 1}}}",
            "would replace what sweep.grid sets"},
           {"repeats: 101, search: {space: {training.l2: {min: 0, max: 1}}}", "more than 10,000 trials"},
           {"grid: {model: [mlp], model.cnn.layers: [1]}",
            "conflicts with an alternative that another entry of sweep.grid selects"}}) {
    EXPECT_THAT(PlanTrials(ParseSpecWithSweep(sweep)),
                StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(expected_error)))
        << sweep << PlanTrials(ParseSpecWithSweep(sweep)).status();
  }
}

}  // namespace
}  // namespace discern
