// Separates learning from memorization. A test sample is "seen" if the training data had the same input. A
// "position" is an index into the test stream.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/data/sample_source.h"
#include "discern/v1/result.pb.h"

namespace discern {

// Returns a message with the `unseen_*` fields set, from the test samples at `positions`, which must be
// independent. `alpha` is as for ComputeMajorityBaseline.
v1::Overlap MeasureUnseen(std::span<const uint32_t> positions, std::span<const float> scores,
                          std::span<const uint8_t> labels, double alpha);

// Sets the `seen_*` and `lookup_*` fields of `overlap`. The latter describe a lookup table that predicts each
// input's majority label in training. `is_seen` and `get_votes` take a position, and are as in
// OverlapAnalysis.
void MeasureSeen(std::span<const float> scores, std::span<const uint8_t> labels,
                 absl::FunctionRef<bool(uint32_t)> is_seen, absl::FunctionRef<int64_t(uint32_t)> get_votes,
                 v1::Overlap& overlap);

// Returns a 64-bit hash of each lane's `words`. It is injective if they have at most 64 bits in total.
WordBatch ComputeBatchFingerprints(ConstWordBatchSpan words, int word_bits);

// Finds the test samples that are seen. It indexes the test set and looks up each training sample in that
// index, so its memory does not grow with the number of training samples.
//
// Samples are compared by fingerprint. For samples of more than 64 bits, a collision could at worst make one
// unseen sample count as seen.
class OverlapAnalysis {
 public:
  // Indexes the first `test_samples` test samples of `source`, which must outlive the analysis. `seed`
  // selects among equal test samples. `has_ancestors` says that training samples will also come from the
  // sources of earlier trials or stages.
  OverlapAnalysis(const SampleSource& source, uint32_t test_samples, uint64_t seed,
                  bool has_ancestors = false);
  ~OverlapAnalysis();

  // Adds the training samples [begin, end) of `training_source`, which must be the constructor's `source`
  // unless `has_ancestors` was set. Threads may call it concurrently, and the order of calls does not matter.
  void AddTraining(const SampleSource& training_source, uint64_t begin, uint64_t end);
  // Adds the training samples at `indices` in the same way. The caller may omit any sample whose words, group
  // and IV match those of no test sample.
  void AddTraining(const SampleSource& training_source, std::span<const uint64_t> indices);

  // Returns the correlation between a model's chance errors on the test set and on the first
  // `validation_samples` validation samples of `validation_source`. It is the geometric mean of two
  // fractions: the validation samples that are in the test set, and the test samples that are in the
  // validation set.
  double ComputeValidationCorrelation(const SampleSource& validation_source,
                                      uint64_t validation_samples) const;

  // Returns whether a training sample had the input at `position`.
  bool IsSeen(uint32_t position) const;
  // Returns whether the input at `position` occurs neither in training nor at an earlier position.
  bool IsFirstUnseen(uint32_t position) const;
  // Returns the number of training samples of class 1 with the input at `position`, minus the number of the
  // others.
  int64_t GetVotes(uint32_t position) const;

  // Returns the metrics of a classifier on the seen and unseen samples. `scores` and `labels` have an element
  // for each position. `alpha` is as for ComputeMajorityBaseline.
  v1::Overlap Measure(std::span<const float> scores, std::span<const uint8_t> labels, double alpha) const;

 private:
  class FingerprintIndex;

  void AddBatch(const SampleSource& training_source, const Samples& samples, int lane_count);
  // Returns the index whose distinct keys are independent samples: that of groups, or else that of inputs.
  const FingerprintIndex& GetIndependenceIndex() const;

  const SampleSource& source_;
  const uint64_t seed_;
  std::unique_ptr<FingerprintIndex> inputs_;
  // Indexes Samples::group. Null if that is empty.
  std::unique_ptr<FingerprintIndex> groups_;
  // Indexes Samples::iv, because an ancestor's source may define its groups differently. Null without
  // ancestors or without `groups_`.
  std::unique_ptr<FingerprintIndex> ivs_;
  // The result of GetVotes, stored at the first position of each input.
  std::vector<int64_t> votes_;
};

}  // namespace discern
