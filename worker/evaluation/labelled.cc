#include "worker/evaluation/labelled.h"

#include <array>
#include <cmath>

#include "common/stats/inference.h"
#include "common/stats/rank_test.h"
#include "worker/evaluation/classification.h"
#include "worker/evaluation/overlap.h"

namespace discern {
namespace {

template <class T>
std::vector<T> SelectPositions(std::span<const T> values, std::span<const uint32_t> positions) {
  std::vector<T> selected;
  selected.reserve(positions.size());
  for (const uint32_t position : positions) selected.push_back(values[position]);
  return selected;
}

// Returns the area under the ROC curve, with a conservative confidence interval.
v1::Overlap::Ranking MeasureRanking(std::span<const float> scores, std::span<const uint8_t> labels) {
  v1::Overlap::Ranking ranking;
  ranking.set_roc_auc(ComputeRocAuc(scores, labels));
  ranking.set_positive_count(std::ranges::count(labels, 1));
  // The area is a mean over all pairs of a positive and a negative, which varies no more than a mean over
  // disjoint pairs does (Hoeffding, 1963, section 5).
  const uint64_t pair_count =
      std::min<uint64_t>(ranking.positive_count(), labels.size() - ranking.positive_count());
  const double win_count = ranking.roc_auc() * static_cast<double>(pair_count);
  ranking.set_roc_auc_low(
      ComputeClopperPearsonInterval(static_cast<uint64_t>(std::floor(win_count)), pair_count).low);
  ranking.set_roc_auc_high(
      ComputeClopperPearsonInterval(static_cast<uint64_t>(std::ceil(win_count)), pair_count).high);
  return ranking;
}

// Returns whether nearly all scores of both classes are on the same side of the prior log-odds. The threshold
// is not 0, because a calibrated network may never predict a rare class and still score it above the prior.
bool AreScoresOneSided(std::span<const float> scores, std::span<const uint8_t> labels) {
  const uint64_t positive_count = std::ranges::count(labels, 1);
  const uint64_t negative_count = labels.size() - positive_count;
  if (positive_count == 0 || negative_count == 0) return false;
  const double threshold = std::log(ComputeRatio(positive_count, negative_count));
  std::array<uint64_t, 2> counts_above = {};
  for (size_t i = 0; i < scores.size(); ++i) counts_above[labels[i]] += scores[i] > threshold ? 1 : 0;
  const std::array rates = {ComputeRatio(counts_above[0], negative_count),
                            ComputeRatio(counts_above[1], positive_count)};
  return std::ranges::min(rates) >= kCollapsedFraction || std::ranges::max(rates) <= 1 - kCollapsedFraction;
}

}  // namespace

double ComputeRocAuc(std::span<const float> scores, std::span<const uint8_t> labels) {
  std::array<std::vector<float>, 2> scores_by_label;
  for (size_t i = 0; i < scores.size(); ++i) scores_by_label[labels[i]].push_back(scores[i]);
  return Roc(std::move(scores_by_label[0]), std::move(scores_by_label[1])).ComputeArea();
}

void MeasureLabelledSet(std::span<const float> scores, std::span<const uint8_t> labels,
                        std::span<const RowMatch> matches, double alpha, v1::Result& result) {
  // The first row of each cluster that has no reference row. The rows are shuffled, so that is a random
  // choice.
  std::vector<uint32_t> unseen_positions;
  // The rows for `test.p_value` and `lookup_p_value`. Duplicates within the test set are evidence of
  // memorization only if the reference rows have them too, so a cluster contributes at most
  // max(reference_count, 1) rows.
  std::vector<uint32_t> counted_positions;
  std::vector<float> lookup_scores;
  std::vector<uint32_t> cluster_sizes(matches.size());
  uint64_t near_duplicate_count = 0;
  for (uint32_t i = 0; i < matches.size(); ++i) {
    const RowMatch& match = matches[i];
    if (match.reference_count == 0 && match.cluster == i) unseen_positions.push_back(i);
    if (match.reference_count > 0 && !match.has_equal_row) ++near_duplicate_count;
    if (cluster_sizes[match.cluster]++ >= std::max<uint64_t>(match.reference_count, 1)) continue;
    counted_positions.push_back(i);
    // The mean of the reference labels, as -1 and 1. Its sign alone would hide a rare class.
    lookup_scores.push_back(static_cast<float>(match.votes) /
                            static_cast<float>(std::max<uint64_t>(match.reference_count, 1)));
  }

  v1::Overlap& overlap = *result.mutable_overlap() = MeasureUnseen(unseen_positions, scores, labels, alpha);
  const std::vector<float> unseen_scores = SelectPositions(scores, unseen_positions);
  const std::vector<uint8_t> unseen_labels = SelectPositions(labels, unseen_positions);
  *overlap.mutable_unseen_ranking() = MeasureRanking(unseen_scores, unseen_labels);
  const double positive_fraction =
      ComputeRatio(overlap.unseen_ranking().positive_count(), unseen_labels.size());
  overlap.set_unseen_baseline(unseen_labels.empty() ? 0.5
                                                    : std::max(positive_fraction, 1 - positive_fraction));
  overlap.set_unseen_p_value(ComputeRankSumPValue(unseen_scores, unseen_labels));

  MeasureSeen(
      scores, labels, [&](uint32_t i) { return matches[i].reference_count > 0; },
      [&](uint32_t i) { return matches[i].votes; }, overlap);
  overlap.set_near_duplicate_fraction(ComputeRatio(near_duplicate_count, matches.size()));
  const std::vector<uint8_t> counted_labels = SelectPositions(labels, counted_positions);
  overlap.set_lookup_p_value(ComputeRankSumPValue(lookup_scores, counted_labels));

  v1::TestMetrics& test = *result.mutable_test() = MeasureClassifier(scores, labels);
  test.set_p_value(counted_positions == unseen_positions
                       ? overlap.unseen_p_value()
                       : ComputeRankSumPValue(SelectPositions(scores, counted_positions), counted_labels));
  test.set_collapsed(test.collapsed() && std::min(test.p_value(), overlap.unseen_p_value()) >= alpha &&
                     AreScoresOneSided(scores, labels));
}

}  // namespace discern
