#pragma once

#include <memory>

#include "common/data/trial_resources.h"
#include "worker/evaluation/overlap_search.h"
#include "worker/models/network.h"
#include "worker/models/saved_model.h"
#include "worker/training/data_loader.h"
#include "worker/training/train_step.h"

namespace discern {

// The inputs of a TaskModule. `spec`, `source` and `network` must outlive the module.
struct TaskContext {
  // Must be resolved.
  const v1::Spec& spec;
  // Made from `spec`.
  const CircuitSource& source;
  const Network& network;
  at::ScalarType activation_type;
  // The plug-ins and uploads of `spec` and of its ancestors. The module keeps a copy.
  const TrialResources& resources;
};

// The loss, the validation and the test of one learning task. This base class loads the samples and runs the
// network over them. Not thread-safe. Errors are exceptions.
//
// An item is what the network gives one output for: one sample, or a pair for Task::kSimilarity.
class TaskModule : public Objective {
 public:
  Backend GetBackend() const override { return network_.backend(); }
  int64_t SelectBatch(const BatchRange& batch) override { return data_loader_.SelectBatch(batch); }

  // Evaluates the network on the test stream, and sets the test's fields of `result`, but no verdict. The
  // last spec of `history` is this trial's recorded spec.
  virtual void Test(const History& history, v1::Result& result) const = 0;

  // Returns float32 [item_count] on the CPU: the outputs for the first items of the test stream of `source`.
  at::Tensor ComputeScores(const SampleSource& source, int64_t item_count) const;

 protected:
  explicit TaskModule(const TaskContext& context);

  // The forward pass. Returns float32 [items], or [items, bits] if the label is a symbol.
  virtual at::Tensor Forward(const at::Tensor& inputs, const ForwardOptions& options) const = 0;

  // Runs the layers before the output layer, in the context's activation type.
  at::Tensor ComputeFeatures(const at::Tensor& inputs, const ForwardOptions& options) const;
  // Returns the batch that SelectBatch selected, on the device.
  Batch LoadTrainingBatch(const ForwardOptions& options) const {
    return data_loader_.LoadBatch(options.first_row);
  }
  // Returns the loss of the selected batch, computed by the fused output layer. The backend must use the GPU
  // kernels. Only the contrastive loss uses `margin`.
  at::Tensor ComputeFusedLoss(v1::Training::Loss loss, const ForwardOptions& options,
                              double margin = 0) const;

  // Calls `function` on batches of the inputs of the first `item_count` items of `stream`, without autograd.
  // Returns its concatenated results and the samples' labels, on the CPU. Throws std::range_error if a result
  // for the test stream is not finite.
  Batch MapStream(const SampleSource& source, RngStream stream, int64_t item_count, int samples_per_item,
                  absl::FunctionRef<at::Tensor(const at::Tensor&)> function) const;
  // Calls MapStream with the forward pass as its function.
  Batch RunInference(const SampleSource& source, RngStream stream, int64_t item_count) const;

  // Starts the search for the first `test_sample_count` test samples among the training samples of `history`.
  OverlapSearch StartOverlapSearch(const History& history, uint32_t test_sample_count) const {
    return {source_, history, test_sample_count, GetBackend(), resources_};
  }
  // Returns the value of v1::Overlap::rivals, without the factor for a search's points: the number of sets of
  // weights that were compared on validation samples that recur in the test. `overlap` must have indexed the
  // test samples.
  uint32_t CountSelectionCandidates(const History& history, const OverlapAnalysis& overlap) const;

  // Returns the mean loss of the log-odds `scores` against `labels` of 0 and 1.
  static at::Tensor ComputeBinaryLoss(v1::Training::Loss loss, const at::Tensor& scores,
                                      const at::Tensor& labels);

  // `tensor` must be contiguous and on the CPU.
  template <class T>
  static std::span<const T> AsSpan(const at::Tensor& tensor) {
    return {tensor.const_data_ptr<T>(), static_cast<size_t>(tensor.numel())};
  }

  const v1::Spec& spec() const { return spec_; }
  const SampleSource& source() const { return source_; }
  const Network& network() const { return network_; }
  const TrialResources& resources() const { return resources_; }

 private:
  const v1::Spec& spec_;
  const CircuitSource& source_;
  const Network& network_;
  const TrialResources resources_;
  const at::ScalarType activation_type_;
  const int samples_per_item_;
  DataLoader data_loader_;
};

using TaskFactory = std::unique_ptr<TaskModule> (*)(const TaskContext& context);

// A TaskFactory for one subclass of TaskModule.
template <class Module>
std::unique_ptr<TaskModule> MakeTask(const TaskContext& context) {
  return std::make_unique<Module>(context);
}

}  // namespace discern
