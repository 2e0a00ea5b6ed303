#include "worker/evaluation/overlap.h"

#include <atomic>
#include <cmath>
#include <functional>

#include "absl/container/flat_hash_set.h"
#include "common/data/fingerprint.h"
#include "common/stats/inference.h"
#include "worker/evaluation/classification.h"

namespace discern {
namespace {

// Returns the fingerprints of the samples' own words, without their derived features.
WordBatch ComputeInputFingerprints(const Samples& samples, const SampleShape& shape) {
  return ComputeBatchFingerprints(ConstWordBatchSpan(samples.words).first(shape.words), shape.word_bits);
}

}  // namespace

v1::Overlap MeasureUnseen(std::span<const uint32_t> positions, std::span<const float> scores,
                          std::span<const uint8_t> labels, double alpha) {
  const uint64_t sample_count = positions.size();
  uint64_t correct_count = 0;
  uint64_t positive_count = 0;
  for (const uint32_t position : positions) {
    correct_count += IsPredictedPositive(scores[position]) == (labels[position] == 1) ? 1 : 0;
    positive_count += labels[position];
  }

  // Excluding seen samples can unbalance the classes. A constant prediction must not be significant because
  // of that.
  const double baseline = ComputeMajorityBaseline(positive_count, sample_count, alpha);

  v1::Overlap overlap;
  overlap.set_unseen_samples(sample_count);
  overlap.set_unseen_accuracy(ComputeRatio(correct_count, sample_count));
  const Interval interval = ComputeClopperPearsonInterval(correct_count, sample_count);
  overlap.set_unseen_accuracy_low(interval.low);
  overlap.set_unseen_accuracy_high(interval.high);
  overlap.set_unseen_baseline(baseline);
  overlap.set_unseen_p_value(ComputeBinomialPValue(correct_count, sample_count, baseline));
  return overlap;
}

void MeasureSeen(std::span<const float> scores, std::span<const uint8_t> labels,
                 absl::FunctionRef<bool(uint32_t)> is_seen, absl::FunctionRef<int64_t(uint32_t)> get_votes,
                 v1::Overlap& overlap) {
  uint64_t seen_count = 0;
  uint64_t seen_correct_count = 0;
  // The lookup table scores 2 for a correct prediction, and 1 if it has no majority label.
  uint64_t lookup_half_points = 0;
  for (uint32_t i = 0; i < scores.size(); ++i) {
    const int64_t votes = get_votes(i);
    if (is_seen(i)) {
      ++seen_count;
      seen_correct_count += IsPredictedPositive(scores[i]) == (labels[i] == 1) ? 1 : 0;
    }
    lookup_half_points += votes == 0 ? 1 : 2 * static_cast<int>((votes > 0) == (labels[i] == 1));
  }
  overlap.set_seen_fraction(ComputeRatio(seen_count, scores.size()));
  if (seen_count > 0) overlap.set_seen_accuracy(ComputeRatio(seen_correct_count, seen_count));
  overlap.set_lookup_accuracy(ComputeRatio(lookup_half_points, 2 * scores.size()));
  overlap.set_lookup_p_value(ComputeBinomialPValue(lookup_half_points / 2, scores.size(), 0.5));
}

WordBatch ComputeBatchFingerprints(ConstWordBatchSpan words, int word_bits) {
  return {ComputeFingerprints<kLanes>(reinterpret_cast<const uint64_t*>(words.data()), kLanes,
                                      static_cast<int>(words.size()), word_bits)};
}

// Maps a fingerprint to the first test position that has it, and records whether training had it too. After
// the last call of Append, all methods are thread-safe.
class OverlapAnalysis::FingerprintIndex {
 public:
  explicit FingerprintIndex(uint32_t position_count)
      : first_position_set_(0, Hash{&fingerprints_}, Equal{&fingerprints_}), is_seen_(position_count) {
    fingerprints_.reserve(position_count);
    first_positions_.reserve(position_count);
    first_position_set_.reserve(position_count);
  }

  // Call this before looking up a batch, so that its cache misses overlap.
  void Prefetch(const WordBatch& fingerprints) const {
    for (const uint64_t fingerprint : fingerprints) first_position_set_.prefetch(LookupKey{fingerprint});
  }

  // Adds the next `lane_count` test positions.
  void Append(const WordBatch& fingerprints, int lane_count) {
    Prefetch(fingerprints);
    for (int lane = 0; lane < lane_count; ++lane) {
      fingerprints_.push_back(fingerprints[lane]);
      first_positions_.push_back(
          *first_position_set_.insert(static_cast<uint32_t>(fingerprints_.size() - 1)).first);
    }
  }

  // Returns one randomly selected position for each distinct fingerprint. Selecting the first would be
  // biased: of two counter IVs that CBC maps to the same ciphertext, the first is always the even one.
  std::vector<uint32_t> SelectDistinctPositions(uint64_t seed) const {
    const uint64_t salt = GenerateRandomWords(seed, RngStream::kUnseenSampleSelection, 0, 64, 1)[0];
    // At each first position, the position with the same fingerprint and the minimum salted hash.
    std::vector<uint32_t> selected = first_positions_;
    for (uint32_t i = 0; i < selected.size(); ++i) {
      if (uint32_t& best = selected[GetFirstPosition(i)]; Mix64(salt + i) < Mix64(salt + best)) best = i;
    }
    size_t distinct_count = 0;
    for (uint32_t i = 0; i < selected.size(); ++i) {
      if (GetFirstPosition(i) == i) selected[distinct_count++] = selected[i];
    }
    selected.resize(distinct_count);
    return selected;
  }

  // Returns the first test position that has `fingerprint`, if any does.
  std::optional<uint32_t> FindPosition(uint64_t fingerprint) const {
    const auto found = first_position_set_.find(LookupKey{fingerprint});
    return found != first_position_set_.end() ? std::optional(*found) : std::nullopt;
  }

  // Returns the result of FindPosition, and marks that position as seen.
  std::optional<uint32_t> FindAndMarkSeen(uint64_t fingerprint) {
    const std::optional<uint32_t> position = FindPosition(fingerprint);
    if (position) MarkSeen(*position);
    return position;
  }

  // Marks all positions that have the fingerprint of `position`.
  void MarkSeen(uint32_t position) {
    is_seen_[GetFirstPosition(position)].store(true, std::memory_order_relaxed);
  }

  uint32_t GetFirstPosition(uint32_t position) const { return first_positions_[position]; }
  bool IsSeen(uint32_t position) const { return is_seen_[GetFirstPosition(position)]; }

 private:
  // The hash set stores only positions, which halves its size. Hash and Equal replace a position with its
  // fingerprint, and also accept a LookupKey.
  struct LookupKey {
    uint64_t fingerprint;
  };
  struct Hash {
    using is_transparent = void;
    const std::vector<uint64_t>* fingerprints;
    size_t operator()(LookupKey key) const { return key.fingerprint; }
    size_t operator()(uint32_t position) const { return (*fingerprints)[position]; }
  };
  struct Equal {
    using is_transparent = void;
    const std::vector<uint64_t>* fingerprints;
    bool operator()(auto a, auto b) const { return Hash{fingerprints}(a) == Hash{fingerprints}(b); }
  };

  // These two vectors have an element for each position.
  std::vector<uint64_t> fingerprints_;
  std::vector<uint32_t> first_positions_;
  absl::flat_hash_set<uint32_t, Hash, Equal> first_position_set_;
  // Only the elements at first positions are used.
  std::vector<std::atomic<bool>> is_seen_;
};

OverlapAnalysis::OverlapAnalysis(const SampleSource& source, uint32_t test_samples, uint64_t seed,
                                 bool has_ancestors)
    : source_(source),
      seed_(seed),
      inputs_(std::make_unique<FingerprintIndex>(test_samples)),
      votes_(test_samples) {
  const SampleShape shape = source.shape();
  const auto index_batch = [&](const Samples& samples, uint64_t /*position*/, int lane_count) {
    inputs_->Append(ComputeInputFingerprints(samples, shape), lane_count);
    if (samples.group.empty()) return;
    if (groups_ == nullptr) groups_ = std::make_unique<FingerprintIndex>(test_samples);
    groups_->Append(ComputeBatchFingerprints(samples.group, shape.word_bits), lane_count);
    if (!has_ancestors) return;
    if (ivs_ == nullptr) ivs_ = std::make_unique<FingerprintIndex>(test_samples);
    ivs_->Append(ComputeBatchFingerprints(samples.iv, shape.word_bits), lane_count);
  };
  ForEachSampleBatch(source, RngStream::kTest, 0, test_samples, index_batch);
}

OverlapAnalysis::~OverlapAnalysis() = default;

void OverlapAnalysis::AddTraining(const SampleSource& training_source, uint64_t begin, uint64_t end) {
  ForEachSampleBatch(training_source, RngStream::kTrain, begin, end,
                     [&](const Samples& samples, uint64_t /*position*/, int lane_count) {
                       AddBatch(training_source, samples, lane_count);
                     });
}

void OverlapAnalysis::AddTraining(const SampleSource& training_source, std::span<const uint64_t> indices) {
  Samples samples;
  WordBatch batch_indices;
  for (size_t offset = 0; offset < indices.size(); offset += kLanes) {
    const int lane_count = FillLanes(offset, indices.size(), batch_indices);
    for (uint64_t& index : batch_indices) index = indices[index];
    training_source.Generate(RngStream::kTrain, batch_indices, samples);
    AddBatch(training_source, samples, lane_count);
  }
}

void OverlapAnalysis::AddBatch(const SampleSource& training_source, const Samples& samples, int lane_count) {
  const SampleShape shape = training_source.shape();
  const bool is_ancestor = &training_source != &source_;
  // Within one source, equal inputs imply equal groups, so a sample whose group has no match needs no other
  // lookup.
  const bool requires_group_match = groups_ != nullptr && !is_ancestor;
  const WordBatch inputs = ComputeInputFingerprints(samples, shape);
  const WordBatch groups = ComputeBatchFingerprints(samples.group, shape.word_bits);
  const WordBatch ivs =
      ComputeBatchFingerprints(is_ancestor ? samples.iv : ConstWordBatchSpan(), shape.word_bits);
  if (requires_group_match) {
    groups_->Prefetch(groups);
  } else {
    inputs_->Prefetch(inputs);
  }
  const auto mark_group_seen = [&](std::optional<uint32_t> position) {
    if (position && groups_ != nullptr) groups_->MarkSeen(*position);
  };
  for (int lane = 0; lane < lane_count; ++lane) {
    const bool has_group_match =
        groups_ != nullptr && !samples.group.empty() && groups_->FindAndMarkSeen(groups[lane]);
    if (requires_group_match && !has_group_match) continue;
    if (is_ancestor && ivs_ != nullptr && !samples.iv.empty())
      mark_group_seen(ivs_->FindAndMarkSeen(ivs[lane]));
    const std::optional<uint32_t> position = inputs_->FindAndMarkSeen(inputs[lane]);
    if (!position) continue;
    mark_group_seen(position);
    std::atomic_ref(votes_[*position])
        .fetch_add(samples.labels[lane] == 1 ? 1 : -1, std::memory_order_relaxed);
  }
}

const OverlapAnalysis::FingerprintIndex& OverlapAnalysis::GetIndependenceIndex() const {
  return groups_ != nullptr ? *groups_ : *inputs_;
}

double OverlapAnalysis::ComputeValidationCorrelation(const SampleSource& validation_source,
                                                     uint64_t validation_samples) const {
  const SampleShape shape = validation_source.shape();
  const FingerprintIndex& index = GetIndependenceIndex();
  // Only the elements at first positions are used.
  std::vector<bool> is_in_validation(votes_.size());
  uint64_t shared_validation_count = 0;
  const auto match_batch = [&](const Samples& samples, uint64_t /*position*/, int lane_count) {
    const WordBatch fingerprints = groups_ != nullptr
                                       ? ComputeBatchFingerprints(samples.group, shape.word_bits)
                                       : ComputeInputFingerprints(samples, shape);
    for (int lane = 0; lane < lane_count; ++lane) {
      const std::optional<uint32_t> position = index.FindPosition(fingerprints[lane]);
      if (!position) continue;
      is_in_validation[*position] = true;
      ++shared_validation_count;
    }
  };
  ForEachSampleBatch(validation_source, RngStream::kValidation, 0, validation_samples, match_batch);
  uint64_t shared_test_count = 0;
  for (uint32_t i = 0; i < is_in_validation.size(); ++i)
    shared_test_count += is_in_validation[index.GetFirstPosition(i)] ? 1 : 0;
  return std::sqrt(ComputeRatio(shared_validation_count, validation_samples) *
                   ComputeRatio(shared_test_count, is_in_validation.size()));
}

bool OverlapAnalysis::IsSeen(uint32_t position) const { return inputs_->IsSeen(position); }

bool OverlapAnalysis::IsFirstUnseen(uint32_t position) const {
  return inputs_->GetFirstPosition(position) == position && !IsSeen(position);
}

int64_t OverlapAnalysis::GetVotes(uint32_t position) const {
  return votes_[inputs_->GetFirstPosition(position)];
}

v1::Overlap OverlapAnalysis::Measure(std::span<const float> scores, std::span<const uint8_t> labels,
                                     double alpha) const {
  const FingerprintIndex& index = GetIndependenceIndex();
  const std::vector<uint32_t> distinct_positions = index.SelectDistinctPositions(seed_);
  std::vector<uint32_t> unseen_positions = distinct_positions;
  std::erase_if(unseen_positions, [&](uint32_t position) { return index.IsSeen(position); });
  v1::Overlap overlap = MeasureUnseen(unseen_positions, scores, labels, alpha);
  MeasureSeen(
      scores, labels, [&](uint32_t position) { return IsSeen(position); },
      [&](uint32_t position) { return GetVotes(position); }, overlap);
  // No input is seen, but some samples were excluded for their IV, as happens when an ancestor used another
  // key.
  if (overlap.seen_fraction() == 0 && ivs_ != nullptr && distinct_positions.size() > unseen_positions.size())
    overlap.set_seen_iv_p_value(MeasureUnseen(distinct_positions, scores, labels, alpha).unseen_p_value());
  return overlap;
}

}  // namespace discern
