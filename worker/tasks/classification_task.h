#pragma once

#include "worker/tasks/task_module.h"

namespace discern {

// Binary classification, in which the network's output is the log-odds of class 1. The test assumes that the
// labels are independent and uniform. A kind may use this class as it is, or subclass it to add statistics.
class ClassificationTask : public TaskModule {
 public:
  explicit ClassificationTask(const TaskContext& context) : TaskModule(context) {}

  at::Tensor ComputeLoss(const ForwardOptions& options) override;
  v1::Validation Validate() override;
  void Test(const History& history, v1::Result& result) const override;

 protected:
  at::Tensor Forward(const at::Tensor& inputs, const ForwardOptions& options) const override;

  // Lets a subclass add metrics to `validation`. `scored` has the validation samples' scores and labels.
  virtual void ExtendValidation(const Batch& /*scored*/, v1::Validation& /*validation*/) const {}

  // Sets `result.test` and `result.overlap`. `score_test_samples` returns the test samples' scores and
  // labels. It is a callback so that, with a GPU, the host can index the test samples while it runs.
  void MeasureTest(const History& history, absl::FunctionRef<Batch()> score_test_samples,
                   v1::Result& result) const;
};

}  // namespace discern
