#include "worker/tasks/classification_task.h"

#include "worker/evaluation/classification.h"

namespace discern {

at::Tensor ClassificationTask::Forward(const at::Tensor& inputs, const ForwardOptions& options) const {
  return network().ComputeLogits(ComputeFeatures(inputs, options));
}

at::Tensor ClassificationTask::ComputeLoss(const ForwardOptions& options) {
  if (GetBackend().use_gpu_kernels) return ComputeFusedLoss(spec().training().loss(), options);
  const Batch batch = LoadTrainingBatch(options);
  return ComputeBinaryLoss(spec().training().loss(), Forward(batch.values, options), batch.labels);
}

v1::Validation ClassificationTask::Validate() {
  const Batch scored =
      RunInference(source(), RngStream::kValidation, spec().evaluation().validation_samples());
  const auto correct_count = scored.values.gt(0).eq(scored.labels).sum().item<int64_t>();
  v1::Validation validation;
  validation.set_accuracy(ComputeRatio(correct_count, scored.labels.numel()));
  validation.set_loss(
      ComputeBinaryLoss(spec().training().loss(), scored.values, scored.labels).item<double>());
  ExtendValidation(scored, validation);
  return validation;
}

void ClassificationTask::Test(const History& history, v1::Result& result) const {
  MeasureTest(
      history, [&] { return RunInference(source(), RngStream::kTest, spec().evaluation().test_samples()); },
      result);
}

void ClassificationTask::MeasureTest(const History& history, absl::FunctionRef<Batch()> score_test_samples,
                                     v1::Result& result) const {
  OverlapSearch search = StartOverlapSearch(history, spec().evaluation().test_samples());
  const Batch scored = score_test_samples();
  const auto scores = AsSpan<float>(scored.values);
  const auto labels = AsSpan<uint8_t>(scored.labels);
  // With a GPU, the host computes the metrics while the GPU searches the training samples.
  auto metrics = StartHostTask(GetBackend(), [&] { return MeasureClassifier(scores, labels); });
  const std::unique_ptr<OverlapAnalysis> overlap = search.Run();
  *result.mutable_overlap() = overlap->Measure(scores, labels, spec().evaluation().alpha());
  result.mutable_overlap()->set_rivals(CountSelectionCandidates(history, *overlap));
  *result.mutable_test() = metrics.get();
}

}  // namespace discern
