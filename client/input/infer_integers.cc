#include "client/input/infer_integers.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/input/range_option.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/word.h"

namespace discern {
namespace {

// Fewer zeros at the bottom of each value are as likely to be stuck bits as padding.
constexpr int kMinLowPaddingBits = 4;

// How the integers of a stream use their bits.
struct BitUsage {
  // The width that the largest magnitude needs.
  int width;
  // The number of low bits that are always 0 and are taken as padding.
  int low_padding;
  // Whether the values come near both ends of the range of `width` bits.
  bool covers_width;
};

// Whether the largest values share a factor that the others lack, as after a conversion to floating point.
bool AreLargeValuesRounded(const MeasuredStream& stream) {
  constexpr ptrdiff_t kLargeValueCount = 64;
  const ValueSample& sample = stream.sample;
  const double threshold = sample.sorted().end()[-std::min(std::ssize(sample.sorted()), kLargeValueCount)];
  uint64_t common_factor = 0;
  for (size_t i = 0; i < sample.values().size(); ++i) {
    if (sample.values()[i] >= std::max(threshold, 0.0))
      common_factor = std::gcd(common_factor, sample.raw_values()[i]);
  }
  return common_factor > stream.stats.step && 10 * sample.distinct_count() > 9 * sample.values().size() &&
         stream.stats.count >= 1000;
}

// Whether the values are spaced by more than their padding explains, in a way that a defect could cause.
bool HasSuspiciousStep(const ValueStats& stats, const BitUsage& usage) {
  if (stats.step <= uint64_t{1} << usage.low_padding) return false;
  return stats.min % stats.step == 0 ||
         (usage.covers_width ? !std::has_single_bit(stats.step) : stats.step < 16);
}

// Whether the values fill an aligned block of 16 or more that does not start at 0.
bool HasHighBitStuckAtOne(const ValueStats& stats) {
  const absl::int128 block_size = absl::int128(1)
                                  << std::bit_width(static_cast<uint64_t>(stats.min ^ stats.max));
  return stats.min >= block_size && block_size >= 16 && std::has_single_bit(stats.step) &&
         stats.Covers(stats.min & -block_size, stats.min | (block_size - 1));
}

// Whether the values cover more than 7/8 of a usual word (8k or 8k - 1 bits), but end neither at its end nor
// at a round decimal number.
bool NearlyCoversWord(const MeasuredStream& stream, int width) {
  const ValueStats& stats = stream.stats;
  const double covered_fraction = (stats.max_real - stats.min_real + 1) / std::ldexp(1, width);
  // From the sample's size, since the values of a long file may be copies of each other.
  const double tolerance = kMaxGapRatio / static_cast<double>(stream.sample.values().size());
  const double decimal_unit = std::pow(
      10, std::max(1.0, std::floor(std::log10(std::abs(stats.max_real))) - (stats.max < 1000 ? 1 : 0)));
  const bool has_round_end = std::ceil(stats.max_real / decimal_unit) * decimal_unit - stats.max_real <=
                             1 + tolerance * stats.max_real;
  return width >= 8 && (width + 1) % 8 <= 1 && covered_fraction > 0.875 &&
         (covered_fraction < 1 - tolerance || width == 8) && !has_round_end;
}

// Asks whether `observation` is a defect of a source of `width` bits, or follows from the source's range.
absl::Status MakeRangeChoiceError(std::string_view observation, int width, const ValueStats& stats) {
  return AmbiguityError(absl::StrCat(observation, "; if every value of ", width,
                                     " bits should occur, give --bits ", width,
                                     ", and if this is by design, --range ", stats.min, "..", stats.max,
                                     stats.step > 1 ? absl::StrCat("/", stats.step) : ""));
}

// Returns an AmbiguityError if the values are uniform over a set that could be either their intended range or
// the result of a defect. Values that are far from uniform are a finding under any reading.
absl::Status CheckIntegersAreUnambiguous(const MeasuredStream& stream, const v1::DataFile& options,
                                         const BitUsage& usage) {
  const auto& [values, stats, sample] = stream;
  if (stats.max - stats.min <= stats.step) return absl::OkStatus();
  // Constant bits between varying ones leave gaps too, but they are a defect and not a choice of values.
  if (sample.IsSparse() &&
      sample.distinct_count() - 1 != MakeLowBitMask(std::popcount(stats.or_mask & ~stats.and_mask)))
    return MakeChoiceError(sample);
  if (!sample.IsUniform() || sample.IsPeriodic()) return absl::OkStatus();
  if (AreLargeValuesRounded(stream))
    return AmbiguityError(
        "has large values that were rounded, as a spreadsheet or a float rounds them; write all digits, or "
        "give --distribution any");
  if (stats.HasConstantInnerBit()) return absl::OkStatus();

  if (HasSuspiciousStep(stats, usage))
    return MakeRangeChoiceError(absl::StrCat("has only values that differ by multiples of ", stats.step),
                                usage.width, stats);
  if (HasHighBitStuckAtOne(stats))
    return MakeRangeChoiceError("has a high bit that is always 1", usage.width, stats);
  if (usage.covers_width && usage.width == 7 && values.storage_bits == 8 && stats.min >= 0 &&
      options.format() != v1::DataFile::FORMAT_SYMBOLS)
    return MakeRangeChoiceError("has bytes whose top bit is always 0", 8, stats);
  if (!usage.covers_width && NearlyCoversWord(stream, usage.width))
    return MakeRangeChoiceError(
        absl::StrCat("has values that cover nearly all of ", usage.width, " bits, but not all"), usage.width,
        stats);
  return absl::OkStatus();
}

// Returns a sentence on the constant bits that are dropped from each word, or "" if there are none.
std::string DescribePadding(const BitUsage& usage) {
  const int word_bits = std::max(8, static_cast<int>(std::bit_ceil<unsigned>(usage.width)));
  const int top_padding = word_bits - usage.width;
  std::vector<std::string> parts;
  if (top_padding > 0) parts.push_back("top " + FormatCount(top_padding, "bit"));
  if (usage.low_padding > 0) parts.push_back("low " + FormatCount(usage.low_padding, "bit"));
  if (parts.empty() || usage.width == 1) return "";
  return absl::StrCat(" Of each ", word_bits, " bits, the constant ", absl::StrJoin(parts, " and "),
                      top_padding + usage.low_padding == 1 ? " was" : " were",
                      " dropped as padding; to test all, give --bits ", word_bits, ".");
}

}  // namespace

absl::StatusOr<Symbols> EncodeIntegerStream(MeasuredStream stream, const v1::DataFile& options,
                                            bool tests_uniformity) {
  const ValueStats& stats = stream.stats;
  const bool is_signed = stats.min < 0;
  if (options.has_bits()) return EncodeBits(stream.values, static_cast<int>(options.bits()), 0, is_signed);
  if (!options.range().empty()) {
    ASSIGN_OR_RETURN(const IntegerRange range, ParseIntegerRange(options.range()));
    return EncodeRange(stream.values, range.low, range.high, range.step);
  }
  if (stream.values.alphabet_size > 0) return Symbols{stream.values, stream.values.alphabet_size - 1};
  const int bits = stats.GetBitWidth();
  if (stats.step == 0) return EncodeBits(stream.values, bits, 0, is_signed);
  const int zero_count = std::countr_zero(stats.or_mask);
  const int padding_bits = zero_count >= kMinLowPaddingBits || !tests_uniformity ? zero_count : 0;
  const absl::int128 low = is_signed ? -(absl::int128(1) << (bits - 1)) : 0;
  const bool covers_bits =
      stats.Covers(low, low + MakeLowBitMask(bits)) && (bits == 1 || stats.max - stats.min > stats.step);
  const BitUsage usage = {bits, padding_bits, covers_bits};
  if (tests_uniformity) RETURN_IF_ERROR(CheckIntegersAreUnambiguous(stream, options, usage));
  if (!covers_bits || !std::has_single_bit(stats.step)) {
    // Wide values seldom reach 0, and an offset would spoil the relations between their bits.
    const bool starts_at_zero = stats.step == 1 && stats.max > stats.count && stats.Covers(0, stats.max);
    return EncodeRange(stream.values, starts_at_zero ? 0 : stats.min, stats.max, stats.step);
  }
  stream.values.note += DescribePadding(usage);
  return EncodeBits(stream.values, bits - padding_bits, padding_bits, is_signed);
}

}  // namespace discern
