#include "client/input/infer_reals.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "client/input/range_option.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/word.h"

namespace discern {
namespace {

// A symbol spans at least 2^4 representable reals, so that rounding does not show.
constexpr int kRoundingBits = 4;
constexpr int kMaxRealBits = 32;
// With fewer levels, the rounding of a source of 8 to 12 bits shows as uneven counts.
constexpr double kMinLevelCount = 4096;
// The most significant digits at which rounding is detected. Beyond them, the error of a double would look
// the same.
constexpr int kMaxDecimals = 13;

// The number with the fewest digits that is at most `tolerance` below `value`.
double RoundDown(double value, double tolerance) {
  double unit = std::pow(10, std::ceil(std::log10(std::abs(value) + tolerance)));
  while (unit > tolerance && value - std::floor(value / unit) * unit > tolerance) unit /= 10;
  return std::floor(value / unit) * unit + 0.0;
}

// Whether every value, less `offset`, is within `tolerance` of a multiple of `unit`.
bool AreMultiples(std::span<const double> values, double offset, double unit, double tolerance) {
  return std::ranges::all_of(
      values, [&](double value) { return std::abs(std::remainder(value - offset, unit)) <= tolerance; });
}

// Whether `value` is within `tolerance` of a float, or is the shortest decimal form of one.
bool IsFloat32(double value, double tolerance) {
  std::array<char, 32> text;
  double shortest = 0;
  std::from_chars(text.data(), std::to_chars(text.begin(), text.end(), static_cast<float>(value)).ptr,
                  shortest);
  return std::abs(static_cast<float>(value) - value) <= tolerance || shortest == value;
}

// The power of ten that the values were rounded to, or 0. %g keeps significant digits, so only the largest
// values show it.
double FindResolution(const ValueSample& sample) {
  const double decade =
      std::pow(10, std::ceil(std::log10(std::max(-sample.sorted().front(), sample.sorted().back()))));
  std::vector<double> largest;
  std::ranges::copy_if(sample.values(), std::back_inserter(largest),
                       [&](double value) { return std::abs(value) >= decade / 10; });
  // A few values, such as 1.05 alone, could be rounder than the rest.
  if (largest.size() < 20 || std::ranges::min(largest) == std::ranges::max(largest))
    std::ranges::copy_if(sample.values(), std::back_inserter(largest),
                         [&](double value) { return std::abs(value) >= decade / 100; });
  double resolution = 0;
  for (int decimals = kMaxDecimals;
       decimals > 0 && AreMultiples(largest, 0, decade / std::pow(10, decimals), 1e-15 * decade); --decimals)
    resolution = decade / std::pow(10, decimals);
  return resolution;
}

// Returns an AmbiguityError unless the reals are in [0, 1], and either reach both ends or are a finding under
// any range. `resolution` is that of FindResolution.
absl::Status CheckSpansUnitInterval(const MeasuredStream& stream, double resolution) {
  const ValueSample& sample = stream.sample;
  const auto get_margin = [&](const ValueStats& stats) {
    return kMaxGapRatio * (stats.max_real - stats.min_real) / static_cast<double>(stats.count);
  };
  const double gap = stream.stats.min_real + 1 - stream.stats.max_real - 1.01 * sample.min_gap();
  if (stream.stats.min_real >= 0 && stream.stats.max_real <= 1 &&
      (gap <= 2 * get_margin(stream.stats) || !sample.IsUniform() || sample.IsPeriodic()))
    return absl::OkStatus();
  if (sample.IsSparse() || sample.distinct_count() <= 2) return MakeChoiceError(sample);
  ASSIGN_OR_RETURN(const ValueStats stats, MeasureValues(stream.values));
  if (!sample.IsUniform() || stats.max_real - stats.min_real < kMinLevelCount * resolution)
    return AmbiguityError(
        "has reals that are not uniform from 0 to 1; to test only their independence, give --distribution "
        "any");
  const double margin = get_margin(stats) + 1.01 * sample.min_gap();
  return AmbiguityError(absl::StrCat(
      "has reals that do not span 0 to 1; give the range in which they should be uniform, such as --range ",
      RoundDown(stats.min_real, margin), "..", 0 - RoundDown(-stats.max_real, margin),
      ", or --distribution any"));
}

// Reals that were made from integers k, as (k / `denominator`) or, if centered, ((k + 0.5) / `denominator`).
struct FractionGrid {
  uint64_t denominator;
  bool is_centered;
};

// Finds a grid over `range` that every value of `sample` is on, to within half of `error`. It tries 2^m - 1
// as in rand() / RAND_MAX, 2^m, and the denominators that the smallest gap between values suggests.
std::optional<FractionGrid> FindFractionGrid(const ValueSample& sample, RealRange range, double error) {
  const double span = range.high - range.low;
  std::vector<double> denominators;
  for (int bits = 1; bits <= kMaxRealBits; ++bits)
    denominators.insert(denominators.end(), {std::ldexp(1, bits) - 1, std::ldexp(1, bits)});
  const double first = std::ceil(span / (sample.min_gap() + error));
  for (int i = 0; i < 1 << 16 && first + i <= std::min(span / (sample.min_gap() - error) + 1, 0x1p32); ++i)
    denominators.push_back(first + i);
  for (const double denominator : denominators) {
    const double unit = span / denominator;
    if (denominator < 2 || error > 0.9 * unit ||
        static_cast<double>(sample.distinct_count()) > denominator + 1)
      continue;
    for (const bool is_centered : {false, true}) {
      if (AreMultiples(sample.values(), range.low + (is_centered ? unit / 2 : 0), unit, 0.51 * error))
        return FractionGrid{static_cast<uint64_t>(denominator), is_centered};
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Symbols> EncodeRealStream(const MeasuredStream& stream, const v1::DataFile& options,
                                         bool tests_uniformity) {
  const auto& [values, stats, sample] = stream;
  const double resolution = FindResolution(sample);
  RealRange range;
  if (!options.range().empty()) {
    ASSIGN_OR_RETURN(range, ParseRealRange(options.range()));
  } else if (tests_uniformity) {
    RETURN_IF_ERROR(CheckSpansUnitInterval(stream, resolution));
  }
  const double span = range.high - range.low;
  const double magnitude = std::max(std::abs(range.low), std::abs(range.high));
  if (options.has_bits() || !tests_uniformity)
    return EncodeReals(values, range,
                       options.has_bits() ? std::min<int>(static_cast<int>(options.bits()), 53) : 53,
                       options.has_bits() ? resolution : 0, false);

  const bool is_float32 = std::ranges::all_of(
      sample.values(), [&](double value) { return IsFloat32(value, resolution / 2 + 1e-14 * magnitude); });
  // The distance between adjacent reals: of a half or a float, or for a double allowing for arithmetic error.
  const double spacing = std::ldexp(magnitude, values.storage_bits == 16 ? -11 : is_float32 ? -24 : -46);
  if (const std::optional<FractionGrid> grid = FindFractionGrid(sample, range, resolution + spacing))
    return EncodeFractions(values, range, grid->denominator, grid->is_centered);
  const double level_count = span / std::max(resolution, spacing);
  if (sample.IsSparse() && 4.0 * static_cast<double>(sample.distinct_count()) < level_count)
    return MakeChoiceError(sample);
  if (span >= kMinLevelCount * resolution && level_count >= 2 << kRoundingBits)
    return EncodeReals(values, range,
                       std::min(static_cast<int>(std::log2(level_count)) - kRoundingBits, kMaxRealBits),
                       resolution, resolution > 0);
  if (level_count < 2)
    return absl::InvalidArgumentError(
        "has reals that are too coarse to test; write integers, or more digits");
  if (options.range().empty() && sample.IsUniform())
    return AmbiguityError(
        "has reals with so few decimals that rounding may make some more frequent; give --distribution any, "
        "or if all should be equally likely, --range 0..1");
  return EncodeFractions(values, range, std::llround(level_count), false);
}

}  // namespace discern
