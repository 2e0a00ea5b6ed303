#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "worker/kinds/prediction/predictor.h"

namespace discern {
namespace {

// The limits of the candidates in ForEachCandidateSum.
constexpr uint64_t kMaxPairLag = 128;
constexpr int64_t kMaxDifferenceOrder = 8;
constexpr uint64_t kMaxDifferenceStride = 1 << 18;
// Each candidate is scored on this many words.
constexpr uint64_t kScoredWordCount = 128;
// With fewer bits, an error of one unit is as large as a random one.
constexpr int kMinLaggedSumBits = 3;

// `coefficient` times the word that is `lag` positions before the predicted one.
struct LaggedTerm {
  uint64_t lag;
  int64_t coefficient;
};

using LaggedSum = std::vector<LaggedTerm>;

// Returns the value of `sum` for the word at `position`, modulo the view's range.
uint64_t EvaluateLaggedSum(const WordView& view, const LaggedSum& sum, uint64_t position) {
  __int128 total = 0;
  for (const auto [lag, coefficient] : sum) total += __int128{coefficient} * view[position - lag];
  if (view.has_full_range()) return static_cast<uint64_t>(total) & view.max_value();
  const __int128 range = view.max_value() + 1;
  total %= range;
  return static_cast<uint64_t>(total < 0 ? total + range : total);
}

// Scores sums on the last kScoredWordCount training words. Each word is scaled to a 64-bit fraction of its
// range, so that wrapping arithmetic is modulo the range, with no division for each sum.
class LaggedSumScorer {
 public:
  LaggedSumScorer(const WordView& view, uint64_t training_words)
      : view_(view), first_position_(training_words - kScoredWordCount) {}

  // Returns the mean number of an error's top bits that only repeat its sign. For an unrelated sum it is at
  // most about 1.
  double MeasureAgreement(const LaggedSum& sum) {
    Fractions errors = GetFractions(0);
    for (const auto [lag, coefficient] : sum) {
      const Fractions& fractions = GetFractions(lag);
      for (size_t i = 0; i < kScoredWordCount; ++i)
        errors[i] -= static_cast<uint64_t>(coefficient) * fractions[i];
    }
    const int bits = view_.bits();
    int agreement = 0;
    for (const uint64_t error : errors)
      agreement += std::min(std::countl_zero(error ^ (0 - (error >> 63))), bits) - 1;
    return static_cast<double>(agreement) / kScoredWordCount;
  }

 private:
  using Fractions = std::array<uint64_t, kScoredWordCount>;

  // Returns the scaled words that are `lag` positions before the scored ones. The result is cached.
  const Fractions& GetFractions(uint64_t lag) {
    const auto [entry, inserted] = fractions_by_lag_.try_emplace(lag);
    for (size_t i = 0; inserted && i < kScoredWordCount; ++i) {
      const unsigned __int128 word = view_[first_position_ + i - lag];
      entry->second[i] = static_cast<uint64_t>((word << 64) / (__int128{view_.max_value()} + 1));
    }
    return entry->second;
  }

  const WordView& view_;
  const uint64_t first_position_;
  std::map<uint64_t, Fractions> fractions_by_lag_;
};

// Calls visit(sum) for each candidate with no lag above `max_lag`: first the sums and differences of two
// words, then the finite differences of each order at each power-of-two stride.
template <class Visit>
void ForEachCandidateSum(uint64_t max_lag, const Visit& visit) {
  for (uint64_t long_lag = 2; long_lag <= std::min(max_lag, kMaxPairLag); ++long_lag) {
    for (uint64_t short_lag = 1; short_lag < long_lag; ++short_lag) {
      for (const auto& [short_sign, long_sign] : {std::pair(1, 1), {1, -1}, {-1, 1}})
        visit(LaggedSum{{short_lag, short_sign}, {long_lag, long_sign}});
    }
  }
  // For an odd a, 2^j divides a^(2^j) - 1. So at a stride of 2^j, each further difference of an LCG mod 2^n
  // has j more low zero bits. Once a difference is 0, it determines the next output, up to truncation error.
  for (uint64_t stride = 1; stride <= kMaxDifferenceStride; stride *= 2) {
    for (int64_t order = 2; order <= kMaxDifferenceOrder && order * stride <= max_lag; ++order) {
      LaggedSum sum;
      for (int64_t i = 1, binomial = order; i <= order; binomial = -binomial * (order - i) / (i + 1), ++i)
        sum.push_back({i * stride, binomial});
      visit(sum);
    }
  }
}

}  // namespace

std::vector<Predictor> FitLaggedSum(const WordView& view, uint64_t training_words) {
  if (view.bits() < kMinLaggedSumBits || training_words <= kScoredWordCount) return {};
  LaggedSumScorer scorer(view, training_words);
  LaggedSum best;
  // A sum must exceed this initial agreement. That of an unrelated sum has a mean of at most about 1 and a
  // standard error of at most 1/8, and the maximum for words of n bits is n - 1.
  double max_agreement = std::min(2.0, 0.6 * (view.bits() - 1));
  ForEachCandidateSum(training_words - kScoredWordCount, [&](const LaggedSum& sum) {
    const double agreement = scorer.MeasureAgreement(sum);
    if (agreement > max_agreement) best = sum;
    max_agreement = std::max(max_agreement, agreement);
  });
  if (best.empty()) return {};
  const auto format_term = [&](std::string* out, const LaggedTerm& term) {
    if (term.coefficient < 0) {
      out->append("- ");
    } else if (&term != best.data()) {
      out->append("+ ");
    }
    if (std::abs(term.coefficient) > 1) absl::StrAppend(out, std::abs(term.coefficient), " ");
    absl::StrAppend(out, "x[n-", term.lag, "]");
  };
  return {{"lagged sum", absl::StrJoin(best, " ", format_term),
           [&view, best](uint64_t first, std::span<uint64_t> predictions) {
             for (uint64_t& prediction : predictions) prediction = EvaluateLaggedSum(view, best, first++);
           }}};
}

}  // namespace discern
