#include "worker/kinds/audit/avalanche.h"

#include <ATen/Parallel.h>

#include <numeric>

#include "common/base/npy.h"
#include "common/stats/inference.h"
#include "worker/evaluation/classification.h"
#include "worker/evaluation/flips.h"
#include "worker/kinds/audit/bias_probe.h"

namespace discern {
namespace {

constexpr int kAvalancheSamples = 2048;
// These limit the file's size for a cipher whose bits never become unbiased.
constexpr size_t kMaxAvalancheValues = size_t{1} << 24;
constexpr int kMaxAvalancheRounds = 400;
// Stricter than kBiasZThreshold, since each round tests block_bits^2 cells.
constexpr double kAvalancheZThreshold = kBiasZThreshold + 1;
constexpr size_t kThumbnailSide = 32;
constexpr int kMaxThumbnails = 12;

// Downsamples the square `matrix` of flip probabilities p. Returns a byte for each pixel, row by row: the
// mean of |2p - 1|, scaled to 255.
std::string MakeThumbnail(std::span<const float> matrix, size_t block_bits) {
  const size_t side = std::min(block_bits, kThumbnailSide);
  std::vector<RunningStats> pixels(side * side);
  for (size_t i = 0; i < matrix.size(); ++i) {
    const size_t row = i / block_bits * side / block_bits;
    const size_t column = i % block_bits * side / block_bits;
    pixels[row * side + column].Add(std::abs(2 * matrix[i] - 1));
  }
  std::string bytes;
  for (const RunningStats& pixel : pixels) bytes += static_cast<char>(std::lround(255 * pixel.value()));
  return bytes;
}

}  // namespace

std::string MeasureAvalanche(const Cipher& cipher, uint64_t seed, int max_rounds, const Deadline& deadline,
                             v1::AuditFindings& findings) {
  const BiasProbe probe(cipher, seed, /*probe_index=*/0, kAvalancheSamples);
  const size_t block_bits = cipher.block_bits();
  const size_t matrix_size = block_bits * block_bits;
  std::vector<float> flip_probabilities;
  findings.clear_avalanche();
  for (int rounds = 1; rounds <= std::min(max_rounds, kMaxAvalancheRounds) &&
                       flip_probabilities.size() + matrix_size <= kMaxAvalancheValues;
       ++rounds) {
    flip_probabilities.resize(flip_probabilities.size() + matrix_size);
    const std::span matrix = std::span(flip_probabilities).last(matrix_size);
    at::parallel_for(0, cipher.block_bits(), 1, [&](int64_t begin, int64_t end) {
      for (int64_t bit = begin; bit < end; ++bit) {
        std::ranges::transform(
            probe.CountFlips(MakeSingleBitDifference(cipher, static_cast<int>(bit)), rounds),
            &matrix[bit * block_bits],
            [](uint32_t flip_count) { return static_cast<float>(flip_count) / kAvalancheSamples; });
      }
    });
    const auto biased_count = std::ranges::count_if(matrix, [](double probability) {
      return ComputeBiasZScore(probability * kAvalancheSamples, kAvalancheSamples) > kAvalancheZThreshold;
    });
    v1::AuditFindings::Avalanche& round = *findings.add_avalanche();
    round.set_rounds(rounds);
    round.set_mean(std::reduce(matrix.begin(), matrix.end(), 0.0) / static_cast<double>(matrix_size));
    round.set_biased_share(ComputeRatio(biased_count, matrix_size));
    if (biased_count == 0 || deadline.HasPassed()) break;
  }
  // Evenly spaced rounds get a thumbnail, including the last.
  const int round_count = findings.avalanche_size();
  for (int i = round_count - 1; i >= 0; i -= (round_count + kMaxThumbnails - 1) / kMaxThumbnails)
    findings.mutable_avalanche(i)->set_thumbnail(
        MakeThumbnail(std::span(flip_probabilities).subspan(i * matrix_size, matrix_size), block_bits));
  return FormatNpyHeader(
             "<f4", std::array<uint64_t, 3>{flip_probabilities.size() / matrix_size, block_bits, block_bits})
      .append(reinterpret_cast<const char*>(flip_probabilities.data()),
              flip_probabilities.size() * sizeof(float));
}

}  // namespace discern
