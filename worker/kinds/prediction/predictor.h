// The classical predictors, which are alternatives to the network. To add one, declare its FitFunction here
// and add it to kFitFunctions in model_selection.cc.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "worker/kinds/prediction/word_view.h"

namespace discern {

// A predictor that has been fitted to a WordView.
struct Predictor {
  // As in v1::PredictionFindings::Predictor.
  std::string name;
  std::string detail;
  // Sets `predictions[i]` to the prediction of the word at position `first` + i, using only the words before
  // that one. `first` must be at or after the end of the training words.
  std::function<void(uint64_t first, std::span<uint64_t> predictions)> predict;
};

// Exceeds 19,937, the degree of the Mersenne Twister's recurrence.
inline constexpr uint64_t kMaxRecurrenceDegree = 20'000;
// Any 2 x degree bits determine a recurrence, so one is accepted only if it holds for this many more.
inline constexpr uint64_t kRecurrenceCheckBits = 64;
inline constexpr uint64_t kRecurrenceTrainingWords = 2 * kMaxRecurrenceDegree + kRecurrenceCheckBits;

// Returns the predictors, possibly none, that can be fitted to the first `training_words` words of `view`.
// `view` must outlive them. Threads may call fit functions concurrently.
using FitFunction = std::vector<Predictor> (*)(const WordView& view, uint64_t training_words);

// The most common value, and Markov models over the preceding words, as in NIST SP 800-90B. Both predict each
// bit separately.
std::vector<Predictor> FitMarkov(const WordView& view, uint64_t training_words);
// Predicts each bit as the same bit of an earlier word, or its inverse, like the lag predictor of NIST SP
// 800-90B.
std::vector<Predictor> FitLag(const WordView& view, uint64_t training_words);
// Predicts each bit as an XOR of the same bit of earlier words, as in an LFSR or the Mersenne Twister.
std::vector<Predictor> FitBinaryRecurrence(const WordView& view, uint64_t training_words);
// Recovers the multiplier, increment and modulus of a linear congruential generator (LCG).
std::vector<Predictor> FitCongruence(const WordView& view, uint64_t training_words);
// Predicts a word as a sum of small multiples of earlier words, modulo their range. That is exact or nearly
// so for lagged Fibonacci generators and truncated LCGs.
std::vector<Predictor> FitLaggedSum(const WordView& view, uint64_t training_words);

}  // namespace discern
