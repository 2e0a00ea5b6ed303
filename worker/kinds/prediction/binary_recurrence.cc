#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "worker/kinds/prediction/predictor.h"
#include "worker/runtime/watchdog.h"

namespace discern {
namespace {

// Bits in the layout that ReadBits reads: each word's most significant bit comes first.
using PackedBitSequence = std::vector<uint64_t>;

// XORs into `destination` the `word_count` words of `source` that start at bit number `first_bit`.
void XorShiftedBits(uint64_t* __restrict destination, const uint64_t* source, uint64_t first_bit,
                    size_t word_count) {
  for (size_t i = 0; i < word_count; ++i)
    destination[i] ^= ReadBits(source + first_bit / 64 + i, first_bit % 64, 64);
}

// Returns bit number `bit` of each of `words`, in reverse order if `backwards`.
PackedBitSequence ExtractBitSequence(std::span<const uint64_t> words, int bit, bool backwards) {
  PackedBitSequence bit_sequence(GetPackedWordCount(words.size()) + 2);
  for (size_t i = 0; i < words.size(); ++i)
    bit_sequence[i / 64] |= ((words[backwards ? words.size() - 1 - i : i] >> bit) & 1) << (63 - i % 64);
  return bit_sequence;
}

// The Berlekamp-Massey algorithm (Massey, "Shift-register synthesis and BCH decoding", 1969). Returns the
// lags of the shortest linear recurrence of bit number `bit` of `words`, or nullopt if fewer than
// kRecurrenceCheckBits bits confirm it.
std::optional<std::vector<uint32_t>> FindRecurrenceLags(std::span<const uint64_t> words, int bit) {
  const uint64_t bit_count = words.size();
  const PackedBitSequence reversed_bits = ExtractBitSequence(words, bit, /*backwards=*/true);
  // The connection polynomial. Coefficient i is bit number 64 + i. The leading zero word lets XorShiftedBits
  // multiply by a power of x by reading from an earlier bit.
  PackedBitSequence connection(GetPackedWordCount(bit_count) + 3);
  connection[1] = uint64_t{1} << 63;
  PackedBitSequence previous_connection = connection;
  PackedBitSequence saved_connection = connection;
  uint64_t degree = 0;
  uint64_t previous_degree = 0;
  for (uint64_t step = 0, steps_since_growth = 1; step < bit_count; ++step, ++steps_since_growth) {
    uint64_t discrepancy_terms = 0;
    const uint64_t* window = &reversed_bits[(bit_count - 1 - step) / 64];
    for (size_t i = 0; i <= degree / 64; ++i)
      discrepancy_terms ^= connection[1 + i] & ReadBits(window + i, (bit_count - 1 - step) % 64, 64);
    if (std::popcount(discrepancy_terms) % 2 == 0) continue;
    const bool degree_grows = 2 * degree <= step;
    if (degree_grows) std::copy_n(connection.begin(), degree / 64 + 4, saved_connection.begin());
    XorShiftedBits(&connection[1 + steps_since_growth / 64], previous_connection.data(),
                   64 - steps_since_growth % 64, previous_degree / 64 + 2);
    if (!degree_grows) continue;
    std::swap(previous_connection, saved_connection);
    previous_degree = std::exchange(degree, step + 1 - degree);
    steps_since_growth = 0;
  }
  if (2 * degree + kRecurrenceCheckBits > bit_count) return std::nullopt;
  std::vector<uint32_t> lags;
  for (uint32_t lag = 1; lag <= degree; ++lag) {
    if (ReadBits(connection.data(), 64 + lag, 1) != 0) lags.push_back(lag);
  }
  return lags;
}

// Maps a bit number to the lags of that bit's recurrence.
using LagsByBit = std::map<int, std::vector<uint32_t>>;

// Implements Predictor::predict. `degree` is the largest lag. A bit that has no recurrence is predicted to be
// 0.
void PredictByRecurrences(const WordView& view, const LagsByBit& lags_by_bit, uint32_t degree, uint64_t first,
                          std::span<uint64_t> predictions) {
  std::vector<uint64_t> preceding_words(degree + predictions.size() - 1);
  view.Read(first - degree, preceding_words);
  std::ranges::fill(predictions, 0);
  for (const auto& [bit, lags] : lags_by_bit) {
    const PackedBitSequence bit_sequence = ExtractBitSequence(preceding_words, bit, /*backwards=*/false);
    PackedBitSequence predicted_bits(GetPackedWordCount(predictions.size()));
    for (const uint32_t lag : lags)
      XorShiftedBits(predicted_bits.data(), bit_sequence.data(), degree - lag, predicted_bits.size() - 1);
    for (size_t i = 0; i < predictions.size(); ++i)
      predictions[i] |= ((predicted_bits[i / 64] >> (63 - i % 64)) & 1) << bit;
  }
}

}  // namespace

std::vector<Predictor> FitBinaryRecurrence(const WordView& view, uint64_t training_words) {
  // A recurrence in narrower or big-endian words is also one in the little-endian words of 32 or 64 bits.
  if (view.symbols_per_word() > 1 && (view.bits() < 32 || view.big_endian())) return {};
  std::vector<uint64_t> words(std::min(training_words, kRecurrenceTrainingWords));
  view.Read(training_words - words.size(), words);
  LagsByBit lags_by_bit;
  uint32_t degree = 0;
  for (int bit = 0; bit < view.bits(); ++bit) {
    std::optional<std::vector<uint32_t>> lags = FindRecurrenceLags(words, bit);
    ReportProgress();
    if (!lags) continue;
    if (!lags->empty()) degree = std::max(degree, lags->back());
    lags_by_bit[bit] = *std::move(lags);
  }
  if (degree == 0) return {};
  return {
      {"linear recurrence over GF(2)",
       absl::StrCat("degree ", FormatWithSeparators(degree), ", in ", FormatCount(lags_by_bit.size(), "bit")),
       [&view, lags_by_bit, degree](uint64_t first, std::span<uint64_t> predictions) {
         PredictByRecurrences(view, lags_by_bit, degree, first, predictions);
       }}};
}

}  // namespace discern
