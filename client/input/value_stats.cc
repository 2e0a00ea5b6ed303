#include "client/input/value_stats.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {
namespace {

// The Kolmogorov-Smirnov statistic of a uniform sample exceeds this with probability 3e-8.
constexpr double kMaxKsStatistic = 3;

absl::StatusOr<ValueStats> MeasureReals(const Values& values) {
  ValueStats stats;
  RETURN_IF_ERROR(values.for_each_batch([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
    for (size_t i = 0; i < batch.size(); ++i) {
      const double value = std::bit_cast<double>(batch[i]);
      if (!std::isfinite(value)) return Rejection{i, "is not a finite number"};
      stats.min_real = std::min(stats.min_real, value);
      stats.max_real = std::max(stats.max_real, value);
    }
    stats.count += batch.size();
    return std::nullopt;
  }));
  return stats;
}

}  // namespace

bool ValueStats::Covers(absl::int128 low, absl::int128 high) const {
  const double tolerance = kMaxGapRatio * static_cast<double>(high - low + 1) / static_cast<double>(count);
  const absl::int128 gap = std::max(min - low, high - max) - (step - 1);
  // A value that is expected so often would be reported as missing.
  const bool has_missing_value = gap > 0 && count > 10 * (high - low + 1);
  return min >= low && max <= high && static_cast<double>(gap) < tolerance && !has_missing_value;
}

bool ValueStats::HasConstantInnerBit() const {
  const uint64_t varying_mask = or_mask & ~and_mask;
  return std::popcount(varying_mask) < std::bit_width(varying_mask) - std::countr_zero(varying_mask);
}

absl::StatusOr<ValueStats> MeasureValues(const Values& values) {
  if (values.type == ValueType::kReal) return MeasureReals(values);
  ValueStats stats;
  // With the sign bit flipped, signed values compare as unsigned ones do.
  const uint64_t sign_bit = values.type == ValueType::kSigned ? uint64_t{1} << 63 : 0;
  uint64_t min_key = UINT64_MAX;
  uint64_t max_key = 0;
  uint64_t first_key = 0;
  RETURN_IF_ERROR(values.for_each_batch([&](std::span<uint64_t> batch) {
    if (stats.count == 0) first_key = batch[0] ^ sign_bit;
    stats.count += batch.size();
    auto [low, high, or_mask, and_mask] = std::tuple(min_key, max_key, stats.or_mask, stats.and_mask);
    for (const uint64_t value : batch) {
      low = std::min(low, value ^ sign_bit);
      high = std::max(high, value ^ sign_bit);
      or_mask |= value;
      and_mask &= value;
    }
    std::tie(min_key, max_key, stats.or_mask, stats.and_mask) = std::tie(low, high, or_mask, and_mask);
    for (size_t i = 0; i < batch.size() && stats.step != 1; ++i) {
      const auto [smaller, larger] = std::minmax({batch[i] ^ sign_bit, first_key});
      if (stats.step == 0 || (larger - smaller) % stats.step != 0)
        stats.step = std::gcd(stats.step, larger - smaller);
    }
    return std::nullopt;
  }));
  stats.min = ToInt128(min_key ^ sign_bit, values.type);
  stats.max = ToInt128(max_key ^ sign_bit, values.type);
  stats.min_real = static_cast<double>(stats.min);
  stats.max_real = static_cast<double>(stats.max);
  return stats;
}

ValueSample::ValueSample(const Values& source) {
  const auto add_values = [&](std::span<uint64_t> batch) -> std::optional<Rejection> {
    for (const uint64_t value : batch) {
      if (values_.size() == kMaxSize || !std::isfinite(ToDouble(value, source.type))) return Rejection{0, ""};
      raw_values_.push_back(value);
      values_.push_back(ToDouble(value, source.type));
    }
    return std::nullopt;
  };
  source.for_each_batch(add_values).IgnoreError();
  sorted_ = values_;
  std::ranges::sort(sorted_);
  trim_count_ = sorted_.size() < 100 ? 0 : std::max<size_t>(2, sorted_.size() / 1000);
  for (size_t first = 0, end = 0; first < sorted_.size(); first = end, ++distinct_count_) {
    while (end < sorted_.size() && sorted_[end] == sorted_[first]) ++end;
    max_frequency_ = std::max(max_frequency_, end - first);
    if (first <= trim_count_ || first >= sorted_.size() - trim_count_) continue;
    const double gap = sorted_[first] - sorted_[first - 1];
    min_gap_ = min_gap_ == 0 ? gap : std::min(min_gap_, gap);
  }
}

Values ValueSample::ToValues(ValueType type) const {
  Values values;
  values.type = type;
  values.for_each_batch = [this](BatchConsumer consume) {
    std::vector<uint64_t> batch = raw_values_;
    const std::optional<Rejection> rejection = consume(batch);
    return rejection ? absl::InvalidArgumentError("has a value that " + rejection->problem)
                     : absl::OkStatus();
  };
  return values;
}

bool ValueSample::IsUniform() const {
  const auto count = static_cast<double>(sorted_.size());
  const double span = high() - low() + min_gap_;
  double distance = 0;
  for (size_t i = trim_count_; i < sorted_.size() - trim_count_ && span > 0; ++i) {
    // The value takes up a cell that is `min_gap_` wide, in which its ranks should lie.
    const double offset = static_cast<double>(i) / count - (sorted_[i] - low()) / span;
    distance = std::max({distance, -offset, offset - min_gap_ / span});
  }
  return span > 0 && distance * std::sqrt(count) < kMaxKsStatistic;
}

bool ValueSample::IsPeriodic() const {
  if (5 * distinct_count_ > 4 * values_.size()) return false;
  absl::flat_hash_set<std::pair<double, double>> pairs;
  for (size_t i = 1; i < values_.size(); ++i) pairs.emplace(values_[i - 1], values_[i]);
  return 20 * pairs.size() <= 21 * distinct_count_;
}

bool ValueSample::IsSparse() const {
  const double mean = static_cast<double>(values_.size()) / static_cast<double>(distinct_count_);
  return distinct_count_ > 2 && mean >= 4 &&
         static_cast<double>(max_frequency_) < mean + 6 * std::sqrt(mean) + 6 &&
         2 * static_cast<double>(distinct_count_) * min_gap_ <= sorted_.back() - sorted_.front() + min_gap_ &&
         !IsPeriodic();
}

bool ValueSample::IsOutlier(double value) const {
  const double margin = (high() - low()) * (kMaxGapRatio + 3.0 * static_cast<double>(trim_count_)) /
                        static_cast<double>(values_.size());
  return value < low() - margin || value > high() + margin;
}

absl::StatusOr<MeasuredStream> MeasureStream(Values values) {
  const ValueSample sample(values);
  // Only the range of integers depends on all values, so others are spared a pass.
  const bool is_sample_enough =
      sample.values().size() == ValueSample::kMaxSize && (values.alphabet_size > 0 || sample.HasFractions());
  ASSIGN_OR_RETURN(const ValueStats stats,
                   MeasureValues(is_sample_enough ? sample.ToValues(values.type) : values));
  if (stats.count == 0) return absl::InvalidArgumentError("has no numbers");
  return MeasuredStream{std::move(values), stats, sample};
}

absl::Status MakeChoiceError(const ValueSample& sample) {
  return AmbiguityError(absl::StrCat("has only about ",
                                     FormatCount(sample.distinct_count(), "scattered value"),
                                     "; if it is a uniform choice among them, give --distribution choice, "
                                     "and if others should occur, --bits or --range"));
}

}  // namespace discern
