#pragma once

#include <ATen/core/Tensor.h>

#include <utility>

#include "absl/functional/function_ref.h"

namespace discern {

// Training steps with equal keys run the same operations on the same memory, and so can share one CUDA graph.
// Everything else that differs between them must be in a DeviceValue.
struct GraphKey {
  uint64_t batch_size;
  // As in ForwardOptions.
  double momentum;

  auto operator<=>(const GraphKey&) const = default;
};

// The total loss of `step_count` training steps.
struct LossSum {
  double sum = 0;
  uint64_t step_count = 0;
};

// Runs training steps in order. This base class runs each synchronously, and the queue of MakeGraphQueue lets
// the host run ahead of the GPU. Not thread-safe.
class StepQueue {
 public:
  virtual ~StepQueue() = default;

  // Enqueues `step`, which returns its loss. The queue may instead replay an earlier step that had the same
  // `key`.
  virtual void Push(GraphKey /*key*/, absl::FunctionRef<at::Tensor()> step) { AddLoss(step().item<float>()); }
  // Blocks until every pushed step has completed.
  virtual void Finish() {}

  // Returns the losses of the steps that have completed since the previous call. It does not block.
  LossSum TakeLosses() { return std::exchange(losses_, {}); }

 protected:
  void AddLoss(float loss) { losses_ = {losses_.sum + loss, losses_.step_count + 1}; }

 private:
  LossSum losses_;
};

}  // namespace discern
