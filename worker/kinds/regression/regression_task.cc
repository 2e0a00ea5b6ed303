// The regression kind, in which the network predicts a generator's next value, from 0 to 1.

#include <ATen/ops/mse_loss.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <numbers>

#include "common/base/text.h"
#include "common/kinds/regression/samples.h"
#include "worker/evaluation/regression.h"
#include "worker/kinds/kind.h"

namespace discern {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;

// The prediction is the sigmoid of the network's output, and the loss is its squared error.
class RegressionTask : public TaskModule {
 public:
  explicit RegressionTask(const TaskContext& context) : TaskModule(context) {}

  at::Tensor ComputeLoss(const ForwardOptions& options) override {
    if (GetBackend().use_gpu_kernels) return ComputeFusedLoss(v1::Training::LOSS_MSE, options);
    const Batch batch = LoadTrainingBatch(options);
    return at::mse_loss(Forward(batch.values, options), batch.labels.to(at::kFloat));
  }

  v1::Validation Validate() override {
    const Batch predicted =
        RunInference(source(), RngStream::kValidation, spec().evaluation().validation_samples());
    const at::Tensor errors = predicted.labels.sub(predicted.values);
    v1::Validation validation;
    validation.set_mse(errors.square().mean().item<double>());
    validation.set_loss(ComputeSampleLosses(errors).mean().item<double>());
    return validation;
  }

  void Test(const History& history, v1::Result& result) const override {
    const uint32_t sample_count = spec().evaluation().test_samples();
    const Batch samples = MapStream(source(), RngStream::kTest, sample_count, 1,
                                    [](const at::Tensor& inputs) { return inputs; });
    const at::Tensor predictions = ComputeScores(source(), sample_count);
    // The baselines are fitted to no more points than the network was trained on, if it was trained.
    const uint64_t trained_count = TrainingPlan(history.back()).CountDistinctSamples();
    const uint64_t baseline_point_count =
        trained_count > 0 ? std::min(trained_count, source().training_period()) : source().training_period();
    const auto& regression_source = dynamic_cast<const RegressionSource&>(source());
    const std::unique_ptr<OverlapAnalysis> overlap = StartOverlapSearch(history, sample_count).Run();
    MeasureFit({AsSpan<double>(samples.values), AsSpan<double>(samples.labels), AsSpan<float>(predictions)},
               regression_source.sequence().first(baseline_point_count + 1), *overlap, result);
    result.mutable_overlap()->set_rivals(CountSelectionCandidates(history, *overlap));
    if (const auto& cycle = regression_source.cycle()) *result.mutable_fit()->mutable_cycle() = *cycle;
  }

 protected:
  at::Tensor Forward(const at::Tensor& inputs, const ForwardOptions& options) const override {
    return network().ComputeLogits(ComputeFeatures(inputs, options)).sigmoid();
  }

  // Returns the training loss of each prediction error.
  virtual at::Tensor ComputeSampleLosses(const at::Tensor& errors) const { return errors.square(); }
};

// For the `grids` model, whose output is a point on the unit circle. The prediction is its angle divided by
// 2 pi, so a map that wraps from 1 to 0 is continuous. That makes 0 and 1 the same point, which is wrong for
// a smooth map that reaches both. A coarse grid, the tensor "guide", therefore regresses the value directly
// and decides between them. At a true wrap the guide is near 1/2, and has no effect.
class CircularRegressionTask : public RegressionTask {
 public:
  explicit CircularRegressionTask(const TaskContext& context)
      : RegressionTask(context),
        guide_table_(network().weights()["guide"]),
        guide_config_{{guide_table_.size(0) - 1}} {}

 private:
  // If the angle and the guide differ by more than this, the prediction is whichever of 0 and 1 is nearer to
  // the guide.
  static constexpr double kMaxGuideDistance = 0.9;

  at::Tensor PredictWithGuide(const at::Tensor& inputs) const {
    return network().InterpolateGrids(inputs, guide_config_, guide_table_).select(1, 0).add(0.5);
  }

  at::Tensor Forward(const at::Tensor& inputs, const ForwardOptions& options) const override {
    const std::vector<at::Tensor> coordinates =
        ComputeFeatures(inputs, options).to(at::kFloat).t().contiguous().unbind();
    const at::Tensor angle_fraction = coordinates[1].atan2(coordinates[0]).div(kTwoPi).remainder(1);
    const at::Tensor guide = PredictWithGuide(inputs);
    return at::where(guide.sub(angle_fraction).abs().gt(kMaxGuideDistance), guide.gt(0.5), angle_fraction);
  }

  at::Tensor ComputeLoss(const ForwardOptions& options) override {
    const auto [inputs, labels] = LoadTrainingBatch(options);
    const at::Tensor targets = labels.to(at::kFloat);
    const at::Tensor angles = targets.mul(kTwoPi);
    const at::Tensor guide_loss = at::mse_loss(PredictWithGuide(inputs), targets);
    // The guide's loss would dominate the reported loss, so only its gradient is added, and not its value.
    return at::mse_loss(ComputeFeatures(inputs, options).to(at::kFloat),
                        at::stack({angles.cos(), angles.sin()}, 1))
        .add(guide_loss.sub(guide_loss.detach()));
  }

  at::Tensor ComputeSampleLosses(const at::Tensor& errors) const override {
    return errors.mul(kTwoPi).cos().neg().add(1);
  }

  const at::Tensor guide_table_;
  const GridsConfig guide_config_;
};

std::unique_ptr<TaskModule> MakeRegressionTask(const TaskContext& context) {
  if (context.network.descriptor().grids) return std::make_unique<CircularRegressionTask>(context);
  return std::make_unique<RegressionTask>(context);
}

KindMemory EstimateRegressionMemory(const v1::Spec& spec) {
  constexpr double kBytesPerSequenceStep = 24;
  const auto step_count = spec.regression().sequence_length();
  return {.bytes_per_test_sample = 100,
          .extra_items = {{kBytesPerSequenceStep * step_count, "regression.sequence_length",
                           "a sequence of " + FormatCount(step_count, "step")}}};
}

}  // namespace

WorkerKind MakeRegressionWorkerKind() {
  return {.name = "regression", .make_task = MakeRegressionTask, .estimate_memory = EstimateRegressionMemory};
}

}  // namespace discern
