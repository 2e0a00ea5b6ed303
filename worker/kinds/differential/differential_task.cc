// The differential kind: classification of ciphertext pairs, compared with classical distinguishers.

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "worker/evaluation/baselines.h"
#include "worker/evaluation/classification.h"
#include "worker/kinds/kind.h"
#include "worker/tasks/classification_task.h"

namespace discern {
namespace {

// Adds the classical baselines to the classification task's test.
class DifferentialTask : public ClassificationTask {
 public:
  using ClassificationTask::ClassificationTask;

  void Test(const History& history, v1::Result& result) const override {
    std::future<v1::Baselines> baselines = StartBaselines(history);
    ClassificationTask::Test(history, result);
    *result.mutable_baselines() = baselines.get();
  }

 protected:
  // With a GPU, the host measures the baselines during the rest of the test. `history` must outlive the
  // future.
  std::future<v1::Baselines> StartBaselines(const History& history) const {
    return StartHostTask(GetBackend(), [this, &history] {
      return MeasureBaselines(source(), TrainingPlan(history.back()).CountDistinctSamples(),
                              spec().evaluation().test_samples());
    });
  }
};

// For samples of several pairs. The network scores each pair separately, and those log-odds are trained as a
// single-pair network's would be. A sample's score is their sum, plus the output of a pooling head over the
// pairs' mean features.
class MultiPairTask : public DifferentialTask {
 public:
  using DifferentialTask::DifferentialTask;

  at::Tensor ComputeLoss(const ForwardOptions& options) override {
    const Batch batch = LoadTrainingBatch(options);
    const Scores scores = ScorePairs(batch.values, options);
    const v1::Training::Loss loss = spec().training().loss();
    return ComputeBinaryLoss(loss, scores.per_pair, batch.labels.unsqueeze(1).expand_as(scores.per_pair))
        .add(ComputeBinaryLoss(loss, scores.per_sample, batch.labels), 1.0 / source().shape().parts);
  }

  void Test(const History& history, v1::Result& result) const override {
    const uint32_t sample_count = spec().evaluation().test_samples();
    // Column 0 has each sample's score, and column 1 has the plain sum over its pairs.
    const Batch scored =
        MapStream(source(), RngStream::kTest, sample_count, 1, [&](const at::Tensor& inputs) {
          const Scores scores = ScorePairs(inputs, ForwardOptions());
          return at::stack({scores.per_sample, scores.per_pair.sum(1)}, 1);
        });
    std::future<v1::Baselines> baselines = StartBaselines(history);
    MeasureTest(
        history, [&] { return Batch{scored.values.select(1, 0).contiguous(), scored.labels}; }, result);
    *result.mutable_baselines() = baselines.get();
    *result.mutable_summed_pairs() = MeasureAccuracy(
        scored.values.select(1, 1).gt(0).eq(scored.labels).sum().item<int64_t>(), sample_count);
  }

 private:
  struct Scores {
    // [samples, pairs]
    at::Tensor per_pair;
    // [samples]
    at::Tensor per_sample;
  };

  // Reshapes a row for each sample into a row for each pair, which has that pair's words and then its derived
  // features.
  at::Tensor SplitPairs(const at::Tensor& inputs) const {
    const SampleShape shape = source().shape();
    const int64_t sample_count = inputs.size(0);
    const int64_t position_count = network().descriptor().layout == InputLayout::kFlat ? 1 : shape.word_bits;
    const at::Tensor channels = inputs.view({sample_count, position_count, -1});
    const int64_t first_feature_channel = shape.bits() / position_count;
    const auto group_by_pair = [&](const at::Tensor& slice) {
      return slice.unflatten(2, {shape.parts, slice.size(2) / shape.parts}).transpose(1, 2);
    };
    return at::cat({group_by_pair(channels.slice(2, 0, first_feature_channel)),
                    group_by_pair(channels.slice(2, first_feature_channel))},
                   3)
        .reshape({sample_count * shape.parts, -1});
  }

  Scores ScorePairs(const at::Tensor& inputs, const ForwardOptions& options) const {
    const int64_t pair_count = source().shape().parts;
    const at::Tensor features = ComputeFeatures(SplitPairs(inputs), options);
    const at::Tensor pair_scores = network().ComputeLogits(features).view({-1, pair_count});
    const at::Tensor mean_features = features.to(at::kFloat).view({inputs.size(0), pair_count, -1}).mean(1);
    return {pair_scores, pair_scores.detach().sum(1).add(network().ComputePooledLogits(mean_features))};
  }

  at::Tensor Forward(const at::Tensor& inputs, const ForwardOptions& options) const override {
    return ScorePairs(inputs, options).per_sample;
  }
};

std::unique_ptr<TaskModule> MakeDifferentialTask(const TaskContext& context) {
  if (context.source.shape().parts > 1) return std::make_unique<MultiPairTask>(context);
  return std::make_unique<DifferentialTask>(context);
}

void RecordDifferentialStages(const Stages& stages, v1::Spec& spec) {
  *spec.mutable_differential()->mutable_stages() = stages;
}

}  // namespace

WorkerKind MakeDifferentialWorkerKind() {
  return {
      .name = "differential", .make_task = MakeDifferentialTask, .record_stages = RecordDifferentialStages};
}

}  // namespace discern
