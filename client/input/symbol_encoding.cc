#include "client/input/symbol_encoding.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "client/input/dither.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/word.h"

namespace discern {
namespace {

constexpr size_t kMaxChoiceCount = 1 << 20;
constexpr size_t kQuantileBoundaryCount = 1024;
constexpr int kMaxQuantileBits = 8;

// Rejects a real outside `range`, and replaces any other with `map` of it.
template <class Map>
Values MapReals(Values reals, RealRange range, Map map) {
  return MapValues(std::move(reals), absl::StrCat("is not from ", range.low, " to ", range.high),
                   [range, map = std::move(map)](uint64_t& value) mutable {
                     const double real = std::bit_cast<double>(value);
                     if (std::isnan(real) || real < range.low || real > range.high) return false;
                     value = map(real);
                     return true;
                   });
}

}  // namespace

Symbols EncodeBits(Values integers, int bits, int shift, bool is_signed) {
  const int width = bits + shift;
  const uint64_t half = is_signed ? uint64_t{1} << (width - 1) : 0;
  return {MapValues(std::move(integers), "does not fit " + FormatCount(width, "bit"),
                    [half, shift, mask = MakeLowBitMask(width)](uint64_t& value) {
                      const bool fits = value + half <= mask;
                      value = (value & mask) >> shift;
                      return fits;
                    }),
          MakeLowBitMask(bits)};
}

Symbols EncodeRange(Values integers, absl::int128 low, absl::int128 high, uint64_t step) {
  const auto span = static_cast<uint64_t>(high - low);
  const std::string range =
      absl::StrCat("from ", low, " to ", high, step > 1 ? absl::StrCat(" in steps of ", step) : "");
  const auto encode = [low, high, step, type = integers.type](uint64_t& value) {
    const absl::int128 number = ToInt128(value, type);
    const auto offset = static_cast<uint64_t>(number - low);
    value = step == 1 ? offset : offset / step;
    return number >= low && number <= high && value * step == offset;
  };
  absl::StrAppend(&integers.note, " Its values run ", range, ", which was taken as their whole range.");
  return {MapValues(std::move(integers), "is not " + range, encode), span / step};
}

Symbols EncodeReals(Values reals, RealRange range, int bits, double resolution, bool is_dithered) {
  absl::StrAppend(&reals.note, " Each symbol is the first ", FormatCount(bits, "bit"), " of a real from ",
                  range.low, " to ", range.high, ".");
  const double span = range.high - range.low;
  const double symbol_count = std::ldexp(1, bits);
  if (!is_dithered) {
    return {MapReals(std::move(reals), range,
                     [=](double real) {
                       return static_cast<uint64_t>(std::min(
                           (real - range.low + resolution / 2) / span * symbol_count, symbol_count - 1));
                     }),
            MakeLowBitMask(bits)};
  }
  const auto encode = [=, dither = Dither(std::log2(span / resolution))](double real) mutable {
    // Past one half, so that the ties of numbers that have more decimals all round the same way.
    const double cell = std::floor(real / resolution + 0.51);
    dither.Update(std::bit_cast<uint64_t>(cell));
    // Rounding to nearest gives each end of the range half a cell. The mask joins the two halves.
    const double position = ((cell + dither.GenerateFraction()) * resolution - range.low) / span;
    return static_cast<uint64_t>(static_cast<int64_t>(position * symbol_count)) & MakeLowBitMask(bits);
  };
  return {MapReals(std::move(reals), range, encode), MakeLowBitMask(bits)};
}

absl::StatusOr<Symbols> EncodeFractions(Values reals, RealRange range, uint64_t denominator,
                                        bool is_centered) {
  absl::StrAppend(&reals.note, " Its reals are in steps of 1/", denominator, " of the range from ", range.low,
                  " to ", range.high, ".");
  const double scale = static_cast<double>(denominator) / (range.high - range.low);
  Values numerators = MapReals(std::move(reals), range, [=](double real) {
    return static_cast<uint64_t>(std::llrint((real - range.low) * scale - (is_centered ? 0.5 : 0)));
  });
  // Such as rand() / RAND_MAX.
  if (!is_centered && std::has_single_bit(denominator + 1)) return Symbols{numerators, denominator};
  uint64_t count = 0;
  uint64_t zero_count = 0;
  uint64_t max_count = 0;
  RETURN_IF_ERROR(numerators.for_each_batch([&](std::span<uint64_t> batch) {
    count += batch.size();
    zero_count += std::ranges::count(batch, 0U);
    max_count += std::ranges::count(batch, denominator);
    return std::nullopt;
  }));
  // Both ends are as frequent as other values if integers were scaled, and half as frequent if reals were
  // rounded.
  if (max_count > 0 && static_cast<double>(zero_count + max_count) * static_cast<double>(denominator + 1) >
                           1.5 * static_cast<double>(count))
    return Symbols{numerators, denominator};
  const auto join_ends = [denominator](uint64_t& value) {
    if (value == denominator) value = 0;
    return true;
  };
  return Symbols{MapValues(std::move(numerators), "", join_ends), denominator - 1};
}

absl::StatusOr<Symbols> EncodeChoice(Values values) {
  const auto symbols = std::make_shared<absl::flat_hash_map<uint64_t, uint64_t>>();
  RETURN_IF_ERROR(values.for_each_batch([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (std::isnan(ToDouble(batch[i], values.type))) return Rejection{i, "is not a number"};
      symbols->emplace(batch[i], 0);
      if (symbols->size() > kMaxChoiceCount)
        return Rejection{i, absl::StrCat("exceeds the limit of ",
                                         FormatCount(kMaxChoiceCount, "different value"), " in a choice")};
    }
    return std::nullopt;
  }));
  std::vector<std::pair<double, uint64_t>> sorted;
  for (const auto& [value, unused] : *symbols) sorted.emplace_back(ToDouble(value, values.type), value);
  std::ranges::sort(sorted);
  for (size_t i = 0; i < sorted.size(); ++i) (*symbols)[sorted[i].second] = i;
  absl::StrAppend(&values.note, " It was taken as a uniform choice among the ",
                  FormatCount(sorted.size(), "value"), " that occur.");
  const auto encode = [symbols](uint64_t& value) {
    value = (*symbols)[value];
    return true;
  };
  return Symbols{MapValues(std::move(values), "", encode), sorted.size() - 1};
}

absl::StatusOr<Symbols> EncodeQuantiles(Values values, const ValueSample& sample) {
  std::vector<double> boundaries(kQuantileBoundaryCount);
  const std::vector<double>& sorted = sample.sorted();
  for (size_t i = 0; i < kQuantileBoundaryCount; ++i)
    boundaries[i] = sorted[i * sorted.size() / kQuantileBoundaryCount];
  boundaries.erase(std::ranges::unique(boundaries).begin(), boundaries.end());
  // Each boundary is a cell of its own, since it may be a frequent value.
  const auto find_cell = [boundaries, type = values.type](uint64_t value) {
    const double real = ToDouble(value, type);
    const auto boundary = std::ranges::lower_bound(boundaries, real);
    return 2 * (boundary - boundaries.begin()) + (boundary != boundaries.end() && *boundary == real ? 1 : 0);
  };
  // The sample's own quantiles would be off by more than a long stream can hide, so all values are counted.
  std::vector<double> counts(2 * boundaries.size() + 1);
  RETURN_IF_ERROR(values.for_each_batch([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (std::isnan(ToDouble(batch[i], values.type))) return Rejection{i, "is not a number"};
      ++counts[find_cell(batch[i])];
    }
    return std::nullopt;
  }));
  std::vector<double> ranks(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), ranks.begin(), 0.0);
  const double total = ranks.back() + counts.back();
  const double max_count = std::ranges::max(counts);
  if (max_count == total)
    return absl::InvalidArgumentError("has only one value, so it has no quantiles to test");
  const int bits = std::min(std::bit_width(boundaries.size()), kMaxQuantileBits);
  absl::StrAppend(&values.note, " Each symbol is a value's quantile, so only their independence was tested.");
  const auto encode = [=, dither = Dither(std::log2(total / max_count))](uint64_t& value) mutable {
    const size_t cell = find_cell(value);
    dither.Update(value);
    value = static_cast<uint64_t>(
                std::ldexp((ranks[cell] + counts[cell] * dither.GenerateFraction()) / total, bits)) &
            MakeLowBitMask(bits);
    return true;
  };
  return Symbols{MapValues(std::move(values), "", encode), MakeLowBitMask(bits)};
}

}  // namespace discern
