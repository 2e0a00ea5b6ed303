// The Siamese kind. One network maps each of two sequences to features, and the distance between those gives
// a score that is positive for a similar pair, which is one from the same source.

#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "common/kinds/siamese/samples.h"
#include "worker/evaluation/one_shot.h"
#include "worker/kinds/kind.h"

namespace discern {
namespace {

class SiameseTask : public TaskModule {
 public:
  explicit SiameseTask(const TaskContext& context)
      : TaskModule(context), loss_(spec().siamese().loss()), margin_(spec().siamese().margin()) {}

  at::Tensor ComputeLoss(const ForwardOptions& options) override {
    if (GetBackend().use_gpu_kernels) return ComputeFusedLoss(loss_, options, margin_);
    const Batch batch = LoadTrainingBatch(options);
    return ComputePairLoss(Forward(batch.values, options), FindSimilarPairs(batch.labels));
  }

  v1::Validation Validate() override {
    const at::Tensor scores =
        ScoreOneShotTasks(RngStream::kValidation, spec().evaluation().validation_samples());
    OneShotCounts counts;
    const auto pair_scores = AsSpan<float>(scores);
    for (size_t i = 0; i < pair_scores.size(); i += 2) counts.Add(pair_scores[i], pair_scores[i + 1]);
    const at::Tensor is_similar = scores.new_zeros(scores.sizes(), at::kBool);
    is_similar.select(1, 0).fill_(true);
    v1::Validation validation;
    validation.set_accuracy(counts.accuracy());
    validation.set_loss(ComputePairLoss(scores, is_similar).item<double>());
    return validation;
  }

  void Test(const History& history, v1::Result& result) const override {
    const uint32_t task_count = spec().evaluation().test_samples();
    OverlapSearch search = StartOverlapSearch(history, kSamplesPerOneShotTask * task_count);
    const at::Tensor scores = ScoreOneShotTasks(RngStream::kTest, task_count);
    const std::unique_ptr<OverlapAnalysis> overlap = search.Run();
    MeasureOneShot(AsSpan<float>(scores), *overlap, CountIndependentTasks(spec()), result);
    result.mutable_overlap()->set_rivals(CountSelectionCandidates(history, *overlap));

    const uint64_t training_pair_count =
        std::min(TrainingPlan(history.back()).CountDistinctSamples(), kMaxScoredTrainingPairs);
    if (training_pair_count > 0) {
      result.mutable_one_shot()->set_training_accuracy(
          ComputeRatio(CountCorrectPairs(source(), training_pair_count), training_pair_count));
    }
    // In a game, the player guesses the compared sequence's source if the pair scores as similar. It
    // therefore wins exactly if the pair is classified correctly.
    if (const uint32_t game_count = spec().siamese().games(); game_count > 0) {
      *result.mutable_one_shot()->mutable_game() =
          MeasureGame(CountCorrectPairs(*MakeGameSource(spec(), resources()), game_count), game_count);
    }
  }

 private:
  // An anchor, a sample of its class, and a sample of the other class.
  static constexpr int kSamplesPerOneShotTask = 3;
  // Limits the cost of measuring the training accuracy.
  static constexpr uint64_t kMaxScoredTrainingPairs = 10'000;

  // Returns bool [pairs]: whether samples 2i and 2i + 1 have the same label.
  static at::Tensor FindSimilarPairs(const at::Tensor& labels) {
    return labels.slice(0, 0, std::nullopt, 2).eq(labels.slice(0, 1, std::nullopt, 2));
  }

  bool is_contrastive() const { return loss_ == v1::Training::LOSS_CONTRASTIVE; }

  // Returns `samples_per_item` tensors of [items, features]. Tensor k is for sample k of each item.
  std::vector<at::Tensor> ComputeItemFeatures(const at::Tensor& inputs, int samples_per_item,
                                              const ForwardOptions& options) const {
    return ComputeFeatures(inputs, options)
        .to(at::kFloat)
        .view({inputs.size(0) / samples_per_item, samples_per_item, -1})
        .unbind(1);
  }

  // Returns a score for each row of the two feature tensors, which is positive if they are similar.
  at::Tensor ComputeSimilarity(const at::Tensor& first, const at::Tensor& second) const {
    if (is_contrastive()) return first.sub(second).norm(2, 1).neg().add(margin_ / 2);
    return network().ComputeLogits(first.sub(second).abs());
  }

  at::Tensor Forward(const at::Tensor& inputs, const ForwardOptions& options) const override {
    const std::vector<at::Tensor> features = ComputeItemFeatures(inputs, 2, options);
    return ComputeSimilarity(features[0], features[1]);
  }

  // The contrastive loss minimizes the distance within similar pairs. Equation 3 of the paper that
  // common/kinds/siamese/samples.h cites has the two labels swapped.
  at::Tensor ComputePairLoss(const at::Tensor& scores, const at::Tensor& is_similar) const {
    if (!is_contrastive()) return ComputeBinaryLoss(loss_, scores, is_similar);
    const at::Tensor violation = at::where(is_similar, scores.neg(), scores).add(margin_ / 2).relu();
    return violation.square().mean().mul(0.5);
  }

  // Returns [task_count, 2]: the score of each task's similar pair, and then that of its dissimilar pair.
  at::Tensor ScoreOneShotTasks(RngStream stream, int64_t task_count) const {
    const auto score_batch = [&](const at::Tensor& inputs) {
      const std::vector<at::Tensor> features =
          ComputeItemFeatures(inputs, kSamplesPerOneShotTask, ForwardOptions());
      return at::stack(
          {ComputeSimilarity(features[0], features[1]), ComputeSimilarity(features[0], features[2])}, 1);
    };
    return MapStream(source(), stream, task_count, kSamplesPerOneShotTask, score_batch).values;
  }

  // Returns how many of the first `pair_count` training pairs of `pair_source` are classified correctly.
  uint64_t CountCorrectPairs(const SampleSource& pair_source, uint64_t pair_count) const {
    const Batch scored = RunInference(pair_source, RngStream::kTrain, static_cast<int64_t>(pair_count));
    return scored.values.gt(0).eq(FindSimilarPairs(scored.labels)).sum().item<int64_t>();
  }

  const v1::Training::Loss loss_;
  const double margin_;
};

}  // namespace

WorkerKind MakeSiameseWorkerKind() {
  return {
      .name = "siamese", .make_task = MakeTask<SiameseTask>, .estimate_memory = [](const v1::Spec& /*spec*/) {
        return KindMemory{.bytes_per_test_sample = 100};
      }};
}

}  // namespace discern
