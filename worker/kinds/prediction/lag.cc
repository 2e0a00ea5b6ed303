#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "worker/evaluation/flips.h"
#include "worker/kinds/prediction/predictor.h"

namespace discern {
namespace {

// Every lag up to this one is tried, as in NIST SP 800-90B. Above it only powers of two are, because each bit
// of an LCG mod 2^n is inverted after such a lag.
constexpr uint64_t kMaxConsecutiveLag = 128;
constexpr uint64_t kMaxLag = 1 << 20;
// Lags are compared on at most this many batches of kLanes words, at the end of the training words.
constexpr uint64_t kMaxLagComparisonBatches = 1024;

// The lag at which a bit is most strongly correlated with itself.
struct BestLag {
  double z_score = -1;
  uint64_t lag = 1;
  // Whether the correlation is negative.
  bool inverts = false;
};

}  // namespace

std::vector<Predictor> FitLag(const WordView& view, uint64_t training_words) {
  const uint64_t compared_count = std::min(kMaxLagComparisonBatches, training_words / 2 / kLanes) * kLanes;
  if (compared_count == 0) return {};
  const uint64_t max_lag = std::min(kMaxLag, training_words - compared_count);
  std::vector<uint64_t> words(max_lag + compared_count);
  view.Read(training_words - words.size(), words);

  std::array<BestLag, 64> best_by_bit;
  WordBatch all_lanes;
  all_lanes.fill(1);
  for (uint64_t lag = 1; lag <= max_lag; lag += lag < kMaxConsecutiveLag ? 1 : lag) {
    std::array<uint32_t, 64> flip_counts = {};
    std::array<WordBatch, 2> batches;
    for (uint64_t first = max_lag; first < words.size(); first += kLanes) {
      std::copy_n(&words[first], kLanes, batches[0].begin());
      std::copy_n(&words[first - lag], kLanes, batches[1].begin());
      CountFlips({batches.data(), 1}, {&batches[1], 1}, all_lanes, 64, flip_counts);
    }
    for (int bit = 0; bit < view.bits(); ++bit) {
      const double z_score = ComputeBiasZScore(flip_counts[63 - bit], static_cast<double>(compared_count));
      if (z_score > best_by_bit[bit].z_score)
        best_by_bit[bit] = {z_score, lag, flip_counts[63 - bit] > compared_count / 2};
    }
  }

  std::map<uint64_t, uint64_t> mask_by_lag;
  uint64_t inverted_mask = 0;
  for (int bit = 0; bit < view.bits(); ++bit) {
    mask_by_lag[best_by_bit[bit].lag] |= uint64_t{1} << bit;
    inverted_mask |= uint64_t{best_by_bit[bit].inverts} << bit;
  }
  return {{"lag",
           FormatWithSeparators(std::ranges::max_element(best_by_bit, {}, &BestLag::z_score)->lag) + " back",
           [&view, mask_by_lag, inverted_mask](uint64_t first, std::span<uint64_t> predictions) {
             std::ranges::fill(predictions, inverted_mask);
             for (const auto& [lag, mask] : mask_by_lag) {
               for (size_t i = 0; i < predictions.size(); ++i) predictions[i] ^= view[first + i - lag] & mask;
             }
           }}};
}

}  // namespace discern
