#pragma once

#include <memory>

#include "discern/v1/resources.pb.h"
#include "worker/kernels/forward_options.h"
#include "worker/kernels/gpu/elementwise_kernels.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/runtime/step_queue.h"
#include "worker/training/optimizer.h"
#include "worker/training/training_plan.h"

namespace discern {

// The training loss and the validation that a Trainer optimizes. TaskModule implements it.
class Objective {
 public:
  virtual ~Objective() = default;

  virtual Backend GetBackend() const { return {}; }
  // Selects the batch of the training stream that ComputeLoss will use. Returns a value for
  // ForwardOptions::first_row.
  virtual int64_t SelectBatch(const BatchRange& batch) = 0;
  // Returns the mean loss of the selected batch. A GPU replays its operations as a CUDA graph, so it must not
  // read values back from the device. Apart from the batch size, it may depend on the step only through
  // `options`.
  virtual at::Tensor ComputeLoss(const ForwardOptions& options) = 0;
  // Evaluates the current weights on the validation stream.
  virtual v1::Validation Validate() = 0;
};

// Runs one training step at a time: it loads the batch, computes the loss and its gradients, and updates the
// weights. Not thread-safe.
class TrainStep {
 public:
  // `objective` and `weights` must outlive this object.
  TrainStep(const v1::Spec& spec, Objective& objective, const Weights& weights);

  // Starts the next step of `plan`. On a GPU it may complete after the call; queue().Finish() waits for it.
  void Enqueue(const TrainingPlan& plan);

  StepQueue& queue() { return *queue_; }
  const Optimizer& optimizer() const { return optimizer_; }

 private:
  Objective& objective_;
  const Weights& weights_;
  const uint64_t base_dropout_seed_;
  // The values that differ between steps with equal GraphKeys.
  DeviceValue<StepValues> step_values_;
  // The constant 1, which starts the backward pass. Autograd would otherwise create it in every step.
  const at::Tensor loss_gradient_;
  Optimizer optimizer_;
  std::unique_ptr<StepQueue> queue_;
};

}  // namespace discern
