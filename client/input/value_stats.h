// Statistics of a file's values, from which their expected distribution is inferred.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "client/input/values.h"

namespace discern {

inline absl::int128 ToInt128(uint64_t value, ValueType type) {
  return type == ValueType::kSigned ? absl::int128(static_cast<int64_t>(value)) : absl::int128(value);
}

// The extremes and common factors of a sequence of values.
struct ValueStats {
  // Whether uniform values from `low` to `high` would come about as near to both ends as these do.
  bool Covers(absl::int128 low, absl::int128 high) const;

  // Whether a bit between two varying bits never varies, which no padding explains.
  bool HasConstantInnerBit() const;
  // The bits that the integers need, in two's complement if any is negative.
  int GetBitWidth() const {
    return std::max(1, std::bit_width(static_cast<uint64_t>(std::max(max, ~min))) + (min < 0 ? 1 : 0));
  }

  uint64_t count = 0;
  double min_real = HUGE_VAL;
  double max_real = -HUGE_VAL;
  // The remaining fields are set only for integers.
  absl::int128 min = 0;
  absl::int128 max = 0;
  uint64_t or_mask = 0;
  uint64_t and_mask = UINT64_MAX;
  // The greatest common divisor of the values' differences. It is 0 if all are equal.
  uint64_t step = 0;
};

// Rejects NaN and infinity.
absl::StatusOr<ValueStats> MeasureValues(const Values& values);

// The first kMaxSize values of a file. A read error ends the sample early, and the next full pass reports it.
class ValueSample {
 public:
  static constexpr size_t kMaxSize = 1 << 16;

  explicit ValueSample(const Values& source);

  // Whether a Kolmogorov-Smirnov test allows the values to be uniform from low() to high().
  bool IsUniform() const;
  bool HasFractions() const {
    return std::ranges::any_of(values_, [](double value) { return value != std::floor(value); });
  }
  // Whether the values recur, and each is nearly always followed by the same value.
  bool IsPeriodic() const;
  // Whether 3 or more values recur about equally often, with no period, and are at most half of the range
  // that they span.
  bool IsSparse() const;
  // Whether `value` is further from the sample's range than a uniform value would be.
  bool IsOutlier(double value) const;

  // Returns Values that yield the sample. They must not outlive this object.
  Values ToValues(ValueType type) const;

  // The ends of the sample's range, without its most extreme 0.2%.
  double low() const { return sorted_[trim_count_]; }
  double high() const { return sorted_[sorted_.size() - 1 - trim_count_]; }
  // The smallest difference between unequal values in that range, or 0.
  double min_gap() const { return min_gap_; }
  size_t distinct_count() const { return distinct_count_; }
  // In the file's order. If this is empty, no other method may be called.
  const std::vector<double>& values() const { return values_; }
  const std::vector<double>& sorted() const { return sorted_; }
  const std::vector<uint64_t>& raw_values() const { return raw_values_; }

 private:
  std::vector<uint64_t> raw_values_;
  std::vector<double> values_;
  std::vector<double> sorted_;
  size_t trim_count_ = 0;
  size_t distinct_count_ = 0;
  size_t max_frequency_ = 0;
  double min_gap_ = 0;
};

struct MeasuredStream {
  Values values;
  // For integers with no declared range, these cover all values. Otherwise they may cover only the sample.
  ValueStats stats;
  ValueSample sample;
};

absl::StatusOr<MeasuredStream> MeasureStream(Values values);

// The AmbiguityError for a sample that is sparse.
absl::Status MakeChoiceError(const ValueSample& sample);

// Uniform values leave a gap of this many mean gaps at an end of their range with probability e^-25, about
// 10^-11.
inline constexpr double kMaxGapRatio = 25;

}  // namespace discern
