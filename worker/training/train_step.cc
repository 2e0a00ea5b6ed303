#include "worker/training/train_step.h"

#include <torch/csrc/autograd/autograd.h>

#include "worker/kernels/gpu/cuda/graph_queue.h"

namespace discern {
namespace {

// The weight of one batch in batch norm's running statistics, as in PyTorch.
constexpr double kNormMomentum = 0.1;

std::unique_ptr<StepQueue> MakeStepQueue(at::Device device) {
  if constexpr (kBuiltForCuda) {
    if (device.is_cuda()) return MakeGraphQueue();
  }
  return std::make_unique<StepQueue>();
}

}  // namespace

TrainStep::TrainStep(const v1::Spec& spec, Objective& objective, const Weights& weights)
    : objective_(objective),
      weights_(weights),
      base_dropout_seed_(GenerateRandomWords(spec.seed(), RngStream::kDropout, 0, 64, 1)[0]),
      step_values_(weights.values().device()),
      loss_gradient_(weights.values().new_ones({})),
      optimizer_(spec.training(), weights, objective.GetBackend()),
      queue_(MakeStepQueue(weights.values().device())) {}

void TrainStep::Enqueue(const TrainingPlan& plan) {
  const BatchRange batch = plan.GetNextBatch();
  const uint64_t step = plan.steps_done();
  step_values_.Set({objective_.SelectBatch(batch), Mix64(base_dropout_seed_ + step),
                    optimizer_.ComputeRules(step + 1, plan.GetLearningRate())});
  // The first steps use a cumulative average, so that a short run's running statistics do not retain their
  // initial values.
  const GraphKey graph_key = {batch.end - batch.begin,
                              std::max(kNormMomentum, 1 / static_cast<double>(step + 1))};
  queue_->Push(graph_key, [&] {
    const StepValues* device_values = step_values_.address();
    const at::Tensor loss = objective_.ComputeLoss({.training = true,
                                                    .momentum = graph_key.momentum,
                                                    .dropout_seed = &device_values->dropout_seed,
                                                    .first_row = &device_values->first_row});
    optimizer_.Apply(
        torch::autograd::grad({loss}, weights_.trainable_tensors(), {loss_gradient_}, /*retain_graph=*/false,
                              /*create_graph=*/false, /*allow_unused=*/true),
        &device_values->rules);
    return loss.detach();
  });
}

}  // namespace discern
