#include "worker/tasks/task_module.h"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mse_loss.h>

#include "common/kinds/kind.h"
#include "worker/runtime/watchdog.h"

namespace discern {
namespace {

// Bounds on the size of an inference batch. On a CPU, it is large enough to amortize the cost of setting up a
// batch, and small enough that its inputs stay in cache.
constexpr int64_t kMinInferenceRowsPerThread = 64;
constexpr int64_t kMaxInferenceRowsPerThread = 2048;
constexpr int64_t kMaxInferenceActivationsPerThread = 1 << 26;
constexpr int64_t kMinGpuInferenceRows = 1024;
constexpr int64_t kMaxGpuInferenceRows = 64 * kMaxInferenceRowsPerThread;
constexpr int64_t kMaxGpuInferenceActivations = 1 << 30;
// Below this correlation between validation and test, selection bias is negligible: the best of 10,000 sets
// of weights gains about 4 standard errors on validation, and 0.01 x 4 = 0.04.
constexpr double kNegligibleCorrelation = 0.01;

// Returns an upper bound on the number of validations that the recorded `spec` ran.
uint64_t CountValidations(const v1::Spec& spec) {
  const v1::Evaluation& evaluation = spec.evaluation();
  if (spec.training().epochs() == 0) return 0;
  if (evaluation.has_every_epochs()) return (spec.training().epochs() - 1) / evaluation.every_epochs() + 1;
  return evaluation.has_validations() ? evaluation.validations() : evaluation.validation_steps_size() + 1;
}

// Returns the number of samples in an inference batch.
int64_t ChooseInferenceBatchSize(const Network& network) {
  const int64_t activation_count = network.descriptor().activation_count_per_sample;
  if (network.backend().device.is_cpu()) {
    return std::clamp(kMaxInferenceActivationsPerThread / activation_count, kMinInferenceRowsPerThread,
                      kMaxInferenceRowsPerThread) *
           at::get_num_threads();
  }
  return std::clamp(kMaxGpuInferenceActivations / activation_count, kMinGpuInferenceRows,
                    kMaxGpuInferenceRows);
}

}  // namespace

TaskModule::TaskModule(const TaskContext& context)
    : spec_(context.spec),
      source_(context.source),
      network_(context.network),
      resources_(context.resources),
      activation_type_(context.activation_type),
      samples_per_item_(GetKind(spec_).samples_per_item()),
      data_loader_(spec_, source_, {network_.descriptor().layout, activation_type_}, network_.backend()) {}

at::Tensor TaskModule::ComputeFeatures(const at::Tensor& inputs, const ForwardOptions& options) const {
  return network_.ComputeFeatures(inputs, activation_type_, options);
}

Batch TaskModule::MapStream(const SampleSource& source, RngStream stream, int64_t item_count,
                            int samples_per_item,
                            absl::FunctionRef<at::Tensor(const at::Tensor&)> function) const {
  const at::NoGradGuard no_grad;
  StreamReader reader(source, stream, {network_.descriptor().layout, activation_type_}, GetBackend());
  const int64_t items_per_batch =
      std::min(ChooseInferenceBatchSize(network_), reader.GetMaxRowCount()) / samples_per_item;
  Batch results;
  for (int64_t begin = 0; begin < item_count; begin += items_per_batch) {
    const int64_t end = std::min(begin + items_per_batch, item_count);
    const Batch batch = reader.ReadBatch(begin * samples_per_item, end * samples_per_item);
    ReportProgress();
    const at::Tensor values = function(batch.values);
    if (begin == 0) {
      std::vector<int64_t> sizes = values.sizes().vec();
      sizes[0] = item_count;
      results = {at::empty(sizes, values.scalar_type()),
                 at::empty({item_count * samples_per_item}, batch.labels.scalar_type())};
    }
    results.values.slice(0, begin, end).copy_(values);
    results.labels.slice(0, begin * samples_per_item, end * samples_per_item).copy_(batch.labels);
  }
  if (stream == RngStream::kTest && !results.values.isfinite().all().item<bool>())
    throw std::range_error("a test score is NaN or infinite; try a lower training.learning_rate");
  return results;
}

Batch TaskModule::RunInference(const SampleSource& source, RngStream stream, int64_t item_count) const {
  return MapStream(source, stream, item_count, samples_per_item_,
                   [&](const at::Tensor& inputs) { return Forward(inputs, ForwardOptions()); });
}

at::Tensor TaskModule::ComputeScores(const SampleSource& source, int64_t item_count) const {
  return RunInference(source, RngStream::kTest, item_count).values;
}

at::Tensor TaskModule::ComputeFusedLoss(v1::Training::Loss loss, const ForwardOptions& options,
                                        double margin) const {
  using enum OutputLossOptions::Loss;
  OutputLossOptions loss_options = {
      .loss = kCrossEntropy, .compares_pairs = samples_per_item_ == 2, .margin = static_cast<float>(margin)};
  if (loss == v1::Training::LOSS_MSE) loss_options.loss = kSquaredError;
  if (loss == v1::Training::LOSS_CONTRASTIVE) loss_options.loss = kContrastive;
  const Batch batch = LoadTrainingBatch(options);
  return network_.ComputeOutputLoss(ComputeFeatures(batch.values, options), batch.labels, loss_options);
}

uint32_t TaskModule::CountSelectionCandidates(const History& history, const OverlapAnalysis& overlap) const {
  // The validation items of Task::kSimilarity are one-shot tasks of three samples.
  const uint64_t samples_per_validation_item = GetKind(spec_).task == Task::kSimilarity ? 3 : 1;
  uint64_t candidate_count = 0;
  for (const v1::Spec& trained_spec : history) {
    const bool is_this_trial = &trained_spec == &history.back();
    const uint64_t validation_count = CountValidations(trained_spec);
    // An ancestor's single validation selects nothing. This trial's may still select among a search's points.
    if (validation_count < (is_this_trial ? 1U : 2U)) continue;
    const std::unique_ptr<CircuitSource> ancestor_source =
        is_this_trial ? nullptr : GetKind(trained_spec).make_source(trained_spec, resources_);
    const double correlation = overlap.ComputeValidationCorrelation(
        is_this_trial ? source_ : *ancestor_source,
        samples_per_validation_item * trained_spec.evaluation().validation_samples());
    if (correlation > kNegligibleCorrelation) {
      candidate_count =
          std::min<uint64_t>(std::max<uint64_t>(candidate_count, 1) * validation_count, UINT32_MAX);
    }
  }
  return candidate_count;
}

at::Tensor TaskModule::ComputeBinaryLoss(v1::Training::Loss loss, const at::Tensor& scores,
                                         const at::Tensor& labels) {
  const at::Tensor targets = labels.to(at::kFloat);
  if (loss == v1::Training::LOSS_MSE) return at::mse_loss(scores.sigmoid(), targets);
  return at::binary_cross_entropy_with_logits(scores, targets);
}

}  // namespace discern
