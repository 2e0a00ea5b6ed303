#pragma once

#include <bit>

#include "common/ciphers/word.h"

namespace discern {

// Divides non-negative ints by a fixed value with one multiplication (Granlund and Montgomery, "Division by
// Invariant Integers using Multiplication"). A GPU has no instruction for integer division.
class Divisor {
 public:
  struct Result {
    int quotient;
    int remainder;
  };

  Divisor() = default;
  // `value` must be from 1 to INT_MAX.
  explicit Divisor(int64_t value)
      : value_(static_cast<int>(value)),
        shift_(std::bit_width<uint32_t>(value_ - 1)),
        multiplier_(static_cast<uint32_t>((((uint64_t{1} << shift_) - value_) << 32) / value_ + 1)) {}

  DISCERN_INLINE int value() const { return value_; }

  DISCERN_INLINE Result Divide(int dividend) const {
    const auto high = static_cast<uint32_t>((uint64_t{multiplier_} * static_cast<uint32_t>(dividend)) >> 32);
    const auto quotient = static_cast<int>((high + dividend) >> shift_);
    return {quotient, dividend - quotient * value_};
  }

 private:
  int value_ = 1;
  int shift_ = 0;
  uint32_t multiplier_ = 1;
};

}  // namespace discern
