#include "client/input/infer_binary.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/input/typed_array.h"
#include "client/input/value_stats.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/schema/names.h"

namespace discern {
namespace {

constexpr size_t kBinarySampleBytes = 1 << 17;

double GetByteFraction(std::string_view bytes, absl::FunctionRef<bool(uint8_t)> predicate) {
  return static_cast<double>(std::ranges::count_if(bytes, predicate)) / static_cast<double>(bytes.size());
}

TypedArray MakeSampleArray(const Content& content, const ElementType& type, bool big_endian) {
  return TypedArray::FromBytes({content.file, content.bytes.substr(0, kBinarySampleBytes)}, type, big_endian);
}

// Whether nine tenths of the values, read as `type`, have a magnitude from 2^-40 to 2^40. Bytes near 0x40
// pass this too, but in both byte orders.
bool ContainsFloats(const Content& content, const ElementType& type, bool big_endian) {
  const ValueSample sample(MakeStreamValues(MakeSampleArray(content, type, big_endian)));
  const auto usual_count = std::ranges::count_if(
      sample.values(), [](double value) { return std::abs(value) > 0x1p-40 && std::abs(value) < 0x1p40; });
  return sample.values().size() >= 48 && 10 * usual_count > 9 * std::ssize(sample.values());
}

absl::Status CheckNotWideTextOrFloats(const Content& content) {
  const std::string_view start = content.bytes.substr(0, 4096);
  const double zero_fraction = GetByteFraction(start, [](uint8_t byte) { return byte == 0; });
  const double text_fraction = GetByteFraction(start, [](uint8_t byte) {
    return absl::ascii_isalnum(byte) || absl::ascii_isspace(byte) || byte == ',' || byte == '.';
  });
  if (start.find_first_of("\n\r, ") != std::string_view::npos && zero_fraction > 0.45 &&
      zero_fraction < 0.8 && text_fraction > 0.85 * (1 - zero_fraction))
    return absl::InvalidArgumentError(
        "seems to be UTF-16 or UTF-32 text that is truncated or has no byte order mark; save it as UTF-8");
  for (const v1::DataFile::Type id : {v1::DataFile::TYPE_FLOAT32, v1::DataFile::TYPE_FLOAT64}) {
    const bool is_big_endian = ContainsFloats(content, GetElementType(id), true);
    if (is_big_endian != ContainsFloats(content, GetElementType(id), false))
      return AmbiguityError(absl::StrCat("seems to hold floating-point numbers; give --type ",
                                         GetShortName(id), is_big_endian ? " --big-endian" : ""));
  }
  return absl::OkStatus();
}

// Whether the sample `values`, read as integers of `type`, shows that type rather than packed random bits: by
// padding, by a uniform range that is narrower than the type's, or by a few scattered values. `value_count`
// is the number of multiples of `step` in their range.
bool ShowsIntegerType(const Values& values, const ValueStats& stats, const ElementType& type, double step,
                      double value_count) {
  const double coverage = std::ldexp(value_count, -values.storage_bits);
  if (stats.step == 0) return false;
  if ((1 - coverage) * static_cast<double>(stats.count) < 2 * kMaxGapRatio || stats.count < 48)
    return type.size == 1 && ValueSample(values).IsSparse();
  if (stats.GetBitWidth() != values.storage_bits || step != 1) return true;
  const ValueSample sample(values);
  return (sample.IsUniform() && (type.size == 1 || coverage < 0.875)) || sample.IsSparse();
}

// Returns `content` as the integer type whose values use the smallest fraction of their bits. With a
// `word_size` in bytes, it considers the types of that size, and with 0, those that satisfy ShowsIntegerType.
std::optional<TypedArray> InferIntegerType(const Content& content, size_t word_size,
                                           const v1::DataFile& options) {
  std::optional<TypedArray> best;
  double best_entropy_fraction = HUGE_VAL;
  for (const ElementType& type : GetElementTypes()) {
    for (const bool big_endian : {false, true}) {
      if (type.value_type == ValueType::kReal ||
          (word_size > 0 && (type.size != word_size || big_endian != options.big_endian())) ||
          (options.big_endian() && !big_endian))
        continue;
      const Values values = MakeStreamValues(MakeSampleArray(content, type, big_endian));
      const ValueStats stats = MeasureValues(values).value();
      // A large step that is no power of two means repeated bytes. Like a constant inner bit, that is a
      // defect.
      const double step = stats.HasConstantInnerBit()
                              ? 1
                              : static_cast<double>(stats.step < 256 ? std::max<uint64_t>(stats.step, 1)
                                                                     : stats.step & -stats.step);
      const double value_count = (stats.max_real - stats.min_real) / step + 1;
      // A tie goes to the narrower, unsigned, little-endian type with no zeros at the bottom.
      const double entropy_fraction = std::log2(value_count) / values.storage_bits + (step > 1 ? 1e-3 : 0);
      if (stats.count == 0 || entropy_fraction >= best_entropy_fraction - 1e-4) continue;
      if (word_size == 0 && !ShowsIntegerType(values, stats, type, step, value_count)) continue;
      best = TypedArray::FromBytes(content, type, big_endian);
      best_entropy_fraction = entropy_fraction;
    }
  }
  return best;
}

}  // namespace

bool IsText(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 1 << 16);
  if (GetByteFraction(start, [](uint8_t byte) { return byte < ' ' && !absl::ascii_isspace(byte); }) > 0.01 ||
      GetByteFraction(start, [](uint8_t byte) { return byte < 127; }) < (start.contains('\n') ? 0.25 : 0.75))
    return false;
  // Bell-shaped bytes may be printable, but unlike text they have every value near their mean.
  double sum = 0;
  double square_sum = 0;
  for (const uint8_t byte : start) {
    sum += byte;
    square_sum += byte * byte;
  }
  const double mean = sum / static_cast<double>(start.size());
  const double deviation =
      std::sqrt(std::max(0.0, square_sum / static_cast<double>(start.size()) - mean * mean));
  return deviation < 1.5 ||
         !std::ranges::all_of(
             std::views::iota(std::lround(mean - 2 * deviation) - 1, std::lround(mean + 2 * deviation) + 2),
             [&](int64_t byte) { return start.contains(static_cast<char>(byte)); });
}

absl::StatusOr<Values> ReadBinary(const Content& content, const v1::DataFile& options) {
  std::optional<TypedArray> array;
  if (options.type() != v1::DataFile::TYPE_UNSPECIFIED) {
    array = TypedArray::FromBytes(content, GetElementType(options.type()), options.big_endian());
  } else if (options.format() == v1::DataFile::FORMAT_SYMBOLS) {
    array = TypedArray::FromBytes(content, GetElementType(v1::DataFile::TYPE_UINT8), false);
  } else if (options.bits() > 1) {
    array = InferIntegerType(content, std::bit_ceil((options.bits() + 7) / 8), options);
  } else if (options.bits() == 0 || options.format() != v1::DataFile::FORMAT_BINARY) {
    RETURN_IF_ERROR(CheckNotWideTextOrFloats(content));
    array = InferIntegerType(content, 0, options);
  }
  // Packed bits are read in the widest pieces that divide the file.
  const ElementType& piece_type =
      *std::ranges::find(GetElementTypes(), std::gcd<size_t>(content.bytes.size(), 8), &ElementType::size);
  Values values = MakeStreamValues(array.value_or(TypedArray::FromBytes(content, piece_type, true)));
  const bool has_symbols = array && array->type->size == 1 &&
                           (options.format() == v1::DataFile::FORMAT_SYMBOLS || options.bits() != 8);
  values.format = has_symbols ? v1::DataFile::FORMAT_SYMBOLS : v1::DataFile::FORMAT_BINARY;
  if (!array) values.piece_bits = values.storage_bits;
  if (!array || array->type->size == 1) return values;
  if (content.bytes.size() % array->type->size != 0)
    return absl::InvalidArgumentError(absl::StrCat("is truncated: its ",
                                                   FormatCount(content.bytes.size(), "byte"),
                                                   " are not whole words of ", values.storage_bits, " bits"));
  values.note = absl::StrCat(" Its words are ", array->big_endian ? "big" : "little", "-endian ",
                             GetShortName(array->type->id), ".");
  return values;
}

}  // namespace discern
