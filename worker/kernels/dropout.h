#pragma once

#include "common/ciphers/random.h"

namespace discern {

// Drops the value at index i if a hash of i + `key` is below a threshold, and scales the others to preserve
// the mean. No mask is stored, and every device and thread count drops the same values.
struct Dropout {
  // The hash is Chris Wellons's lowbias32: three xor-shifts, separated by two multiplications.
  static constexpr int kOuterShift = 16;
  static constexpr int kInnerShift = 15;
  static constexpr uint32_t kFirstFactor = 0x7feb352d;
  static constexpr uint32_t kSecondFactor = 0x846ca68b;

  double rate = 0;
  uint32_t key = 0;

  // `dropout_seed` differs for each training step, and `layer_index` for each layer of a network.
  static constexpr Dropout ForLayer(uint64_t dropout_seed, int64_t layer_index, double rate) {
    return {rate, static_cast<uint32_t>(Mix64(dropout_seed + layer_index))};
  }

  constexpr uint32_t threshold() const { return static_cast<uint32_t>(rate * 0x1p32); }
  constexpr float scale() const { return static_cast<float>(1 / (1 - rate)); }
  // Returns a Dropout whose index 0 is this one's index `offset`.
  constexpr Dropout Advance(int64_t offset) const { return {rate, key + static_cast<uint32_t>(offset)}; }

  constexpr bool IsKept(int64_t i) const {
    uint32_t hash = Advance(i).key;
    hash = (hash ^ (hash >> kOuterShift)) * kFirstFactor;
    hash = (hash ^ (hash >> kInnerShift)) * kSecondFactor;
    return (hash ^ (hash >> kOuterShift)) >= threshold();
  }
};

}  // namespace discern
