#include <ATen/ops/arange.h>
#include <rapidcheck.h>

#include <fstream>

#include "absl/strings/str_split.h"
#include "common/planning/network.h"
#include "tests/support.h"
#include "worker/runtime/memory.h"
#include "worker/training/muon.h"
#include "worker/training/optimizer.h"
#include "worker/training/trainer.h"

namespace discern {
namespace {

v1::Spec MakeTrainingSpec(const std::string& training, const std::string& evaluation = "") {
  return ResolveSpecOrDie("differential: {cipher: speck32/64}\ntraining: {" + training + "}\nevaluation: {" +
                          evaluation + "}");
}

struct PlannedStep {
  uint64_t size;
  double learning_rate;
  bool validated;
  bool operator==(const PlannedStep&) const = default;
};

// Runs `plan` to its end on a simulated clock, on which step i takes get_step_seconds(i).
std::vector<PlannedStep> RunPlan(
    TrainingPlan& plan, const std::function<double(size_t)>& get_step_seconds = [](size_t) { return 1; }) {
  std::vector<PlannedStep> steps;
  for (double seconds = 0; !plan.finished();) {
    seconds += get_step_seconds(steps.size());
    PlannedStep& step = steps.emplace_back(plan.GetNextBatch().end - plan.GetNextBatch().begin,
                                           plan.GetLearningRate(), false);
    plan.Advance(seconds, 0);
    step.validated = plan.validation_due();
  }
  return steps;
}

TEST(TrainingPlan, CoversEachEpochWithEvenBatches) {
  EXPECT_TRUE(rc::check([] {
    const uint64_t samples = *rc::gen::inRange(2, 3000);
    const uint64_t batch_size = *rc::gen::inRange(2, 500);
    TrainingPlan plan(
        MakeTrainingSpec(absl::StrCat("epochs: 2, samples: ", samples, ", batch_size: ", batch_size)));
    const uint64_t largest = plan.GetNextBatch().end;
    RC_ASSERT(largest <= batch_size);
    for (; !plan.finished(); plan.Advance(0, 0)) {
      const BatchRange batch = plan.GetNextBatch();
      RC_ASSERT(batch.epoch * samples + batch.begin == plan.samples_done());
      RC_ASSERT(largest - (batch.end - batch.begin) <= 1U);
    }
    RC_ASSERT(plan.samples_done() == 2 * samples);
    RC_ASSERT(plan.validation_due());
  }));
}

TEST(TrainingPlan, DecayScheduleWarmsUpHoldsAndDecays) {
  TrainingPlan plan(MakeTrainingSpec(
      "samples: 16, batch_size: 2, learning_rate: 2, schedule: {decay: {warmup_steps: 1, hold: 0.5}}",
      "validations: 2"));
  EXPECT_THAT(RunPlan(plan),
              ElementsAre(PlannedStep{2, 1, false}, PlannedStep{2, 2, false}, PlannedStep{2, 2, false},
                          PlannedStep{2, 2, true}, PlannedStep{2, 2, false}, PlannedStep{2, 1.5, false},
                          PlannedStep{2, 1, false}, PlannedStep{2, 0.5, true}));
}

TEST(TrainingPlan, CyclicIsGohrsSchedule) {
  TrainingPlan plan(MakeTrainingSpec("samples: 2, epochs: 25, learning_rate: 2e-3, schedule: cyclic"));
  const std::vector<PlannedStep> steps = RunPlan(plan);
  ASSERT_EQ(steps.size(), 25);
  for (int epoch = 0; epoch < 25; ++epoch) {
    EXPECT_NEAR(steps[epoch].learning_rate, 1e-4 + (9 - epoch % 10) / 9.0 * (2e-3 - 1e-4), 1e-15);
    EXPECT_TRUE(steps[epoch].validated);
  }
}

TEST(TrainingPlan, TimeBudgetEndsOnTimeAtLowRateAfterSlowdown) {
  TrainingPlan plan(MakeTrainingSpec("max_seconds: 60, learning_rate: 1"));
  const std::vector<PlannedStep> steps = RunPlan(plan, [](size_t step) { return step < 3000 ? 0.01 : 0.03; });
  EXPECT_NEAR(steps.size(), 4000, 5);
  EXPECT_LT(steps.back().learning_rate, 0.01);
  EXPECT_EQ(std::ranges::max(steps, {}, &PlannedStep::learning_rate).learning_rate, 1);
  EXPECT_EQ(std::ranges::count(steps, true, &PlannedStep::validated), 10);
}

TEST(TrainingPlan, RecordedSpecReproducesAnyTimedRun) {
  EXPECT_TRUE(rc::check([] {
    v1::Spec spec = MakeTrainingSpec(*rc::gen::element<std::string>(
        "max_seconds: 3", "max_seconds: 3, schedule: {decay: {warmup_steps: 0}}",
        "max_seconds: 3, schedule: constant", "max_seconds: 3, max_steps: 70",
        "max_seconds: 3, samples: 10001, epochs: 3"));
    const auto milliseconds =
        *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 200)));
    TrainingPlan timed(spec);
    const std::vector<PlannedStep> steps =
        RunPlan(timed, [&](size_t step) { return milliseconds[step / 7 % milliseconds.size()] * 1e-3; });
    timed.RecordInSpec(spec);
    TrainingPlan repeated(ResolveSpec(spec).value());
    RC_ASSERT(RunPlan(repeated, [](size_t) { return 1000; }) == steps);
  }));
}

TEST(TrainingPlan, InverseTimeDecaysPerEpochAndValidatesEverySecondEpoch) {
  TrainingPlan plan(MakeTrainingSpec(
      "samples: 4, batch_size: 2, epochs: 3, learning_rate: 6, schedule: {inverse_time: {decay: 1}}",
      "every_epochs: 2"));
  EXPECT_THAT(RunPlan(plan),
              ElementsAre(PlannedStep{2, 6, false}, PlannedStep{2, 6, false}, PlannedStep{2, 3, false},
                          PlannedStep{2, 3, true}, PlannedStep{2, 2, false}, PlannedStep{2, 2, true}));
}

TEST(TrainingPlan, CountsDistinctSamplesOfRecordedRun) {
  EXPECT_TRUE(rc::check([] {
    TrainingPlan plan(
        MakeTrainingSpec(absl::StrCat("epochs: 3, batch_size: 7, samples: ", *rc::gen::inRange(2, 100),
                                      ", max_steps: ", *rc::gen::inRange(1, 50))));
    const uint64_t expected = plan.CountDistinctSamples();
    RunPlan(plan);
    RC_ASSERT(plan.samples_done() == expected);
  }));
  EXPECT_EQ(
      TrainingPlan(MakeTrainingSpec("epochs: 3, samples: 50, reuse_samples: true")).CountDistinctSamples(),
      50);
}

// Returns the tensors "kernel", of shape `sizes`, and "vector", which has as many elements. All values are 1.
Weights MakeWeightsOfOnes(const std::vector<int64_t>& sizes) {
  const std::array<ParameterSpec, 2> parameters = {
      {{"vector",
        {ParameterSpec{.name = "", .sizes = sizes, .field = ""}.element_count()},
        ParameterSpec::Role::kVector,
        ParameterSpec::Initializer::kConstant,
        1,
        ""},
       {"kernel", sizes, ParameterSpec::Role::kKernel, ParameterSpec::Initializer::kConstant, 1, ""}}};
  return {parameters, 1, at::kCPU};
}

TEST(Optimizer, EachMatchesPyTorchOverTwentySteps) {
  std::ifstream file(VECTORS_DIRECTORY "/optimizers.csv");
  int optimizer_count = 0;
  for (std::string line; std::getline(file, line); ++optimizer_count) {
    const std::vector<std::string> fields = absl::StrSplit(line, ',');
    const Weights weights = MakeWeightsOfOnes({6});
    Optimizer optimizer(MakeTrainingSpec("optimizer: " + fields[0]).training(), weights);
    for (int step = 0; step < 20; ++step) {
      const at::Tensor gradient = weights.values().new_empty({6});
      for (int i = 0; i < 6; ++i) gradient[i] = (std::sin(step + i) + 0.3) * std::pow(100, -i);
      const UpdateRules rules = optimizer.ComputeRules(step + 1, 0.02);
      optimizer.Apply({gradient, at::Tensor()}, &rules);
    }
    for (int i = 0; i < 6; ++i)
      EXPECT_NEAR(weights["kernel"][i].item<double>(), std::stod(fields[i + 1]), 1e-6) << line;
    EXPECT_TRUE(weights["vector"].eq(1).all().item<bool>());
  }
  EXPECT_EQ(optimizer_count, 7);
}

TEST(Optimizer, MuonMatchesPyTorchAndLeavesVectorsToAdamw) {
  std::ifstream file(VECTORS_DIRECTORY "/muon.csv");
  int shape_count = 0;
  for (std::string line; std::getline(file, line); ++shape_count) {
    const std::vector<std::string> fields = absl::StrSplit(line, ',');
    const int64_t rows = std::stoi(fields[0]);
    const int64_t columns = std::stoi(fields[1]);
    const auto train = [&](const std::string& name) {
      Weights weights = MakeWeightsOfOnes({2, rows / 2, columns});
      Optimizer optimizer(MakeTrainingSpec("optimizer: " + name).training(), weights);
      for (int step = 0; step < 10; ++step) {
        const at::Tensor gradient = at::arange(rows * columns).square().add(step).sin().add(0.3);
        const UpdateRules rules = optimizer.ComputeRules(step + 1, 0.02);
        optimizer.Apply({gradient, gradient}, &rules);
      }
      return weights;
    };
    const Weights weights = train("muon");
    const at::Tensor expected = weights.values().new_empty({rows * columns});
    for (int i = 0; i < rows * columns; ++i) expected[i] = std::stod(fields[i + 2]);
    // PyTorch iterates in bf16.
    EXPECT_LT(weights["kernel"].flatten().dist(expected).item<float>(),
              0.02 * expected.sub(1).norm().item<float>());
    EXPECT_TRUE(weights["vector"].equal(train("adamw")["vector"]));
  }
  EXPECT_EQ(shape_count, 3);
}

// Small batches and dead ReLUs give low-rank gradients. Rounding errors in their null space must not be
// amplified.
TEST(Optimizer, MuonStepsStayBoundedForGradientsOfLowRank) {
  for (const double size : {0.0, 1e-12, 1.0, 1e12}) {
    const at::Tensor gradient = at::arange(512).sin().outer(at::arange(64).cos()).mul(size);
    ComputeMuonUpdates(gradient.unsqueeze(0), gradient.new_zeros({1, 512, 64}));
    EXPECT_LT(gradient.norm().item<float>(), 1.3 * 0.2 * std::sqrt(512)) << size;
  }
}

TEST(Optimizer, BatchedMuonUpdatesMatchSeparateOnes) {
  std::vector<at::Tensor> batched;
  std::vector<at::Tensor> averages;
  for (const auto& sizes : {std::array<int64_t, 3>{1, 5, 32}, {3, 96, 32}, {1, 100, 64}}) {
    batched.push_back(at::arange(sizes[0] * sizes[1] * sizes[2]).square().sin().view(sizes));
    averages.push_back(batched.back().mul(0));
  }
  std::vector<at::Tensor> separate;
  for (const at::Tensor& matrices : batched) {
    for (const at::Tensor& matrix : separate.emplace_back(matrices.clone()).split(1))
      ComputeMuonUpdates(matrix, matrix.mul(0));
  }
  ComputeMuonUpdates(batched, averages);
  for (size_t i = 0; i < separate.size(); ++i) EXPECT_TRUE(batched[i].allclose(separate[i], 0, 1e-3)) << i;
}

TEST(Optimizer, L2PenaltyAppliesOnlyToKernels) {
  const Weights weights = MakeWeightsOfOnes({1});
  Optimizer optimizer(MakeTrainingSpec("optimizer: sgd, l2: 0.25").training(), weights);
  const UpdateRules rules = optimizer.ComputeRules(1, 0.5);
  optimizer.Apply({at::Tensor(), at::Tensor()}, &rules);
  EXPECT_EQ(weights["kernel"].item<float>(), 0.75);
  EXPECT_EQ(weights["vector"].item<float>(), 1);
}

TEST(Weights, SimplifiedForecastKernelsAreInitializedOrthogonal) {
  const Weights weights(
      BuildNetworkDescriptor(
          ResolveSpecOrDie("regression: {}\nmodel: {forecast: {preset: simplified, widths: [60, 80]}}"))
          ->parameters,
      1, at::kCPU);
  for (const at::Tensor& tall : {weights["dense.0.kernel"][0], weights["dense.1.kernel"][0].t()})
    EXPECT_TRUE(tall.t().mm(tall).allclose(tall.new_ones({60}).diag(), 0, 1e-5));
  EXPECT_FLOAT_EQ(weights["dense.1.bias"][0].item<float>(), 0.1);
}

TEST(Memory, KindItemsCountAgainstTheHost) {
  const v1::Spec spec = ResolveSpecOrDie("differential: {cipher: speck32/64}");
  const KindMemory kind_memory = {.extra_items = {{2e9, "kind.size", "a table"}}};
  EXPECT_THAT(CheckMemory(spec, BuildNetworkDescriptor(spec).value(), kind_memory, 2,
                          {uint64_t{1} << 30, uint64_t{80} << 30}),
              StatusIs(absl::StatusCode::kResourceExhausted,
                       testing::ContainsRegex("^kind.size: .* for a table, and this worker has")));
}

TEST(Memory, ErrorNamesFieldOfLargestItem) {
  const auto check = [](const std::string& yaml, uint64_t gpu_bytes = 0) {
    const v1::Spec spec = ResolveSpecOrDie("differential: {cipher: speck32/64}\n" + yaml);
    return CheckMemory(spec, BuildNetworkDescriptor(spec).value(), KindMemory(), 2,
                       {uint64_t{1} << 30, gpu_bytes});
  };
  const auto is_too_large = [](const std::string& text) {
    return StatusIs(absl::StatusCode::kResourceExhausted, testing::ContainsRegex(text));
  };
  EXPECT_OK(check("model: {resnet: {depth: 10}}"));
  EXPECT_THAT(check("model: lstm\ntraining: {batch_size: 1e5}"),
              is_too_large("^training.batch_size: .* batches of 100,000 .* has 1.0 GiB"));
  EXPECT_THAT(check("model: {mlp: {widths: [8192, 8192]}}"),
              is_too_large("^model.mlp.widths: .* 68,493,313 weights"));
  EXPECT_THAT(check("evaluation: {test_samples: 1e8}"), is_too_large("^evaluation.test_samples: "));
  EXPECT_OK(check("model: lstm\ntraining: {batch_size: 1e5}", uint64_t{80} << 30));
  EXPECT_THAT(check("model: lstm\ntraining: {batch_size: 1e5}", uint64_t{2} << 30),
              is_too_large("needs about .* GPU has 2.0 GiB"));
}

// Its loss is the sum of two weights, which therefore decrease in every step. Validation i returns
// accuracies[i], and appends the kernel's value to `validated`.
class ScriptedObjective : public Objective {
 public:
  ScriptedObjective(const Weights& weights, std::vector<double> accuracies)
      : weight(weights["kernel"]), bias(weights["vector"]), accuracies_(std::move(accuracies)) {}

  int64_t SelectBatch(const BatchRange& /*batch*/) override { return 0; }
  at::Tensor ComputeLoss(const ForwardOptions& /*pass*/) override { return weight.add(bias).sum(); }

  v1::Validation Validate() override {
    v1::Validation validation;
    validation.set_accuracy(accuracies_.at(validated.size()));
    validated.push_back(weight.item<float>());
    return validation;
  }

  at::Tensor weight;
  at::Tensor bias;
  std::vector<float> validated;

 private:
  std::vector<double> accuracies_;
};

absl::Status TrainFourSteps(ScriptedObjective& objective, const Weights& weights, v1::Result& result,
                            const std::string& extra_training_fields = "") {
  const v1::Spec spec =
      MakeTrainingSpec("samples: 8, batch_size: 2" + extra_training_fields, "validations: 4");
  TrainingListener listener;
  return Trainer(spec, objective, weights).Run(0, listener, result);
}

TEST(Trainer, RestoresBestValidationAndPrefersLaterOnTie) {
  const Weights weights = MakeWeightsOfOnes({1});
  ScriptedObjective objective(weights, {0.7, 0.5, 0.7, 0.6});
  v1::Result result;
  ASSERT_OK(TrainFourSteps(objective, weights, result));
  EXPECT_EQ(result.validation().step(), 3);
  EXPECT_EQ(objective.weight.item<float>(), objective.validated[2]);
  EXPECT_NE(objective.validated[2], objective.validated[3]);
}

TEST(Trainer, StopsEarlyAfterStaleValidations) {
  const Weights weights = MakeWeightsOfOnes({1});
  ScriptedObjective objective(weights, {0.7, 0.6, 0.6, 0.9});
  v1::Result result;
  ASSERT_OK(TrainFourSteps(objective, weights, result, ", patience: 2"));
  EXPECT_EQ(objective.validated.size(), 3);
  EXPECT_EQ(result.validation().step(), 1);
}

TEST(Trainer, FailsOnANanLoss) {
  const Weights weights = MakeWeightsOfOnes({1});
  ScriptedObjective objective(weights, {});
  objective.bias.detach().fill_(NAN);
  v1::Result result;
  EXPECT_THAT(TrainFourSteps(objective, weights, result),
              StatusIs(absl::StatusCode::kOutOfRange, HasSubstr("loss became NaN by step 1")));
}

}  // namespace
}  // namespace discern
